#include "kernels/spec/spelling.h"

#include "base/array.h"
#include "base/buffer.h"

#include <ctype.h>
#include <string.h>

enum {
    MAX_LENGTH = 64
};

/* Levenshtein's, ignoring case. `row[j]` is the distance from the part of `a` that has been read to
 * the first j characters of `b`. */
static size_t edit_distance(const char *a, const char *b)
{
    size_t row[MAX_LENGTH + 1];
    size_t length = strnlen(b, MAX_LENGTH);
    for (size_t j = 0; j <= length; j++)
        row[j] = j;
    for (size_t i = 0; a[i] && i < MAX_LENGTH; i++) {
        size_t diagonal = row[0];
        row[0]++;
        for (size_t j = 0; j < length; j++) {
            bool differs = tolower((uint8_t)a[i]) != tolower((uint8_t)b[j]);
            size_t by_replacing = diagonal + differs;
            size_t by_inserting_or_deleting = KT_MIN(row[j], row[j + 1]) + 1;
            diagonal = row[j + 1];
            row[j + 1] = KT_MIN(by_replacing, by_inserting_or_deleting);
        }
    }
    return row[length];
}

bool kt_spelling_find(const char *word, const char *const *words, const char *kind, size_t *index,
                      struct kt_error *error)
{
    for (size_t i = 0; words[i]; i++) {
        if (strcmp(word, words[i]) != 0)
            continue;
        if (index)
            *index = i;
        return true;
    }
    if (!*words)
        return kt_fail(error, "unknown %s '%.64s'; the spec has none", kind, word);
    const char *nearest = *words;
    struct kt_buffer all = {0};
    for (size_t i = 0; words[i]; i++) {
        if (edit_distance(word, words[i]) < edit_distance(word, nearest))
            nearest = words[i];
        kt_buffer_printf(&all, "%s%s", i ? ", " : "", words[i]);
    }
    kt_error_set(error, "unknown %s '%.64s'; the nearest is '%s' (valid here: %s)", kind, word,
                 nearest, kt_buffer_text(&all));
    kt_buffer_free(&all);
    return false;
}
