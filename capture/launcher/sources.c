#include "capture/launcher/sources.h"

#include "base/file.h"

#include <string.h>

enum {
    LARGEST_FILE = 4 << 20,
    LARGEST_TOTAL = 32 << 20,
    LINE_SLACK = 3 /* an annotation may be spread over several lines */
};

typedef KT_ARRAY(const char *) line_starts;

static bool map_source(struct kt_mapping *file, const char *path, const char *directory)
{
    struct kt_error ignored;
    char *inside = directory && *path != '/' ? kt_text_format("%s/%s", directory, path) : NULL;
    bool mapped =
        (inside && kt_file_map(file, inside, &ignored)) || kt_file_map(file, path, &ignored);
    free(inside);
    return mapped;
}

/* The last start is the end of the text. */
static bool index_lines(const char *text, line_starts *lines)
{
    for (;; text = strchrnul(text, '\n'), text += *text == '\n') {
        if (!kt_array_push(lines, text))
            return false;
        if (!*text)
            return true;
    }
}

/* Only an annotation that the file spells out, not one inside a macro, can be seen to have moved.
 */
static bool has_moved(const struct kt_site *site, const line_starts *lines)
{
    if (site->line >= lines->count)
        return true;
    const char *text = lines->items[0],
               *from = lines->items[site->line > LINE_SLACK ? site->line - 1 - LINE_SLACK : 0],
               *to = lines->items[KT_MIN(site->line + LINE_SLACK, lines->count - 1)];
    char *quoted = kt_text_format("(\"%s\"", site->name);
    const char *found =
        quoted && site->line && !memmem(from, (size_t)(to - from), site->name, strlen(site->name))
            ? strstr(text, quoted)
            : NULL;
    free(quoted);
    if (!found)
        return false;
    const char *before = memrchr(text, '\n', (size_t)(found - text)),
               *start = before ? before : text;
    size_t length = (size_t)(strchrnul(found, '\n') - start);
    bool continues = before && memchr(KT_MAX(before, text + 2) - 2, '\\', 2);
    return !continues && !memmem(start, length, "#define", 7) &&
           memmem(start, length, "KTRACE_", 7);
}

static bool attach_text(struct kt_trace *trace, const char *path, const char *text,
                        struct kt_buffer *notes)
{
    line_starts lines = {0};
    bool attached = index_lines(text, &lines), changed = false;
    kt_array_each (site, &trace->sites)
        changed = changed || (attached && strcmp(site->file, path) == 0 && has_moved(site, &lines));
    kt_array_free(&lines);
    if (changed)
        kt_buffer_printf(notes, "%s is left out: it has changed since the program was built\n",
                         path);
    return attached && (changed || kt_trace_add_file(trace, (struct kt_file){path, text}));
}

static bool attach_file(struct kt_trace *trace, const char *path, const char *directory,
                        size_t *room, struct kt_buffer *notes)
{
    struct kt_mapping file;
    if (!map_source(&file, path, directory))
        return true;
    bool attached = true;
    if (file.size > KT_MIN(*room, LARGEST_FILE)) {
        kt_buffer_printf(
            notes, "%s is left out: a capture holds sources of up to %s each, and %s in all\n",
            path, kt_text_bytes(LARGEST_FILE).text, kt_text_bytes(LARGEST_TOTAL).text);
    } else if (file.size && !memchr(file.bytes, 0, file.size)) {
        char *text = strndup((const char *)file.bytes, file.size);
        attached = text && attach_text(trace, path, text, notes);
        *room -= file.size;
        free(text);
    }
    kt_file_unmap(&file);
    return attached;
}

bool kt_sources_attach(struct kt_trace *trace, const char *directory, struct kt_buffer *notes)
{
    struct kt_map seen = {0};
    size_t room = LARGEST_TOTAL;
    bool attached = true;
    kt_array_each (site, &trace->sites) {
        uint64_t key = kt_hash_text(site->file, 0);
        if (attached && *site->file && kt_map_get(&seen, key) == KT_NONE)
            attached = kt_map_set(&seen, key, 0) &&
                       attach_file(trace, site->file, directory, &room, notes);
    }
    kt_map_free(&seen);
    return attached;
}
