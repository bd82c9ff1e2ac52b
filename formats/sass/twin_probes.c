#include "formats/sass/twin_probes.h"

#include "base/map.h"

#include <string.h>

/* Hashes the next statement, or its part on this line, and moves to its end. The pass may part a
 * statement from its guard, so that is left out. */
static uint64_t take_statement(const char **at)
{
    const char *start = *at + strspn(*at, " \t{}");
    if (*start == '@')
        start += strcspn(start, " \t;\n");
    start += strspn(start, " \t");
    size_t length = strcspn(start, ";\r\n");
    *at = start + length;
    return length ? kt_hash(start, length, 0) : 0;
}

static bool collect_statements(const char *ptx, const char *kernel, struct kt_map *statements)
{
    size_t length;
    const char *start = kt_ptx_find_function(ptx, kernel, &length);
    if (!start)
        return true;
    for (const char *at = start; at < start + length; at++) {
        uint64_t statement = take_statement(&at);
        if (statement && !kt_map_set(statements, statement, 0))
            return false;
    }
    /* The twin has this for each return. */
    return kt_map_set(statements, kt_hash("exit", strlen("exit"), 0), 0);
}

static bool has_any(const char *line, const struct kt_map *statements)
{
    for (const char *at = line;; at++) {
        uint64_t statement = take_statement(&at);
        if (statement && kt_map_get(statements, statement) != KT_NONE)
            return true;
        if (*at != ';')
            return false;
    }
}

typedef KT_ARRAY(bool) line_flags;

/* Sets a flag for each line of the PTX, up to the twin's last. */
static bool find_added_lines(const char *ptx, const char *twin, const struct kt_map *statements,
                             line_flags *is_added)
{
    size_t length;
    const char *start = kt_ptx_find_function(ptx, twin, &length);
    if (!start)
        return true;
    for (const char *line = ptx; line < start + length; line = strchrnul(line, '\n') + 1)
        if (!kt_array_push(is_added, line >= start && !has_any(line, statements)))
            return false;
    return true;
}

bool kt_listing_mark_twin_probes(struct kt_listing *listing, const char *kernel, const char *twin)
{
    const char *ptx = kt_buffer_text(&listing->ptx_text);
    struct kt_map statements = {0};
    line_flags is_added = {0};
    bool marked = collect_statements(ptx, kernel, &statements);
    if (marked && statements.count)
        marked = find_added_lines(ptx, twin, &statements, &is_added);
    kt_array_each (line, &listing->sass)
        if (line->ptx_line && line->ptx_line <= is_added.count)
            line->is_probe |= is_added.items[line->ptx_line - 1];
    kt_array_free(&is_added);
    kt_map_free(&statements);
    return marked;
}
