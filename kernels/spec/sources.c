#include "kernels/spec/sources.h"

#include "base/encoding.h"
#include "base/own_files.h"

#include <libgen.h>
#include <string.h>

enum {
    MAX_FLAT_SIZE = 8 << 20
};

struct line {
    const char *text;
    size_t length;     /* with its end */
    char header[1024]; /* what it includes, or "" */
    bool quoted;       /* the header is in "", not in <> */
    bool is_pragma_once;
};

/* Returns the real path of a header, to free; or NULL. `length` is that of the directory's name, or
 * -1 for all of it. */
static char *find_in(const char *directory, int length, const char *name)
{
    if (*name == '/')
        length = 0;
    char *path = kt_text_format("%.*s/%s", length, directory, name);
    char *found = NULL;
    if (path && !kt_file_is_directory(path))
        found = realpath(path, NULL);
    free(path);
    return found;
}

char *kt_sources_header_directory(void)
{
    static const char *const places[] = {
        "../capture/include", "../../capture/include", "../include", "../../include",
        "../include/ktrace",  "../../include/ktrace",  NULL};
    char *header = kt_own_file_find(places, "ktrace.cuh");
    return header ? dirname(header) : NULL;
}

/* Returns false at the end of the text. */
static bool next_line(struct kt_reader *reader, struct line *line)
{
    if (!kt_reader_left(reader))
        return false;
    const uint8_t *end = memchr(reader->at, '\n', kt_reader_left(reader));
    line->length = end ? (size_t)(end + 1 - reader->at) : kt_reader_left(reader);
    line->text = (const char *)kt_reader_take(reader, line->length);

    /* sscanf needs a string that ends. */
    char start[sizeof line->header] = "";
    memcpy(start, line->text, KT_MIN(line->length, sizeof start - 1));
    char opener[2] = "";
    if (sscanf(start, " # include %1[<\"]%1023[^>\"\n]", opener, line->header) != 2)
        *line->header = 0;
    line->quoted = *opener == '"';
    int matched = 0;
    line->is_pragma_once = sscanf(start, " # pragma once%n", &matched) == 0 && matched;
    return true;
}

static char *find_beside(const char *includer, const struct line *line)
{
    if (!line->quoted || !*line->header)
        return NULL;
    int directory_length = (int)(strrchr(includer, '/') - includer);
    return find_in(includer, directory_length, line->header);
}

static char *find_by_options(const struct kt_spec_kernel *kernel, const char *header)
{
    if (!kernel->options)
        return NULL;
    kt_array_each (option, &kernel->options->children) {
        if (strncmp(option->text, "-I", 2) != 0)
            continue;
        char *found = find_in(option->text + 2, -1, header);
        if (found)
            return found;
    }
    return NULL;
}

/* Looks where the compiler would, but not among its own headers. Returns a path to free; or NULL,
 * as for a line that includes nothing. */
static char *find_header(const struct kt_spec_kernel *kernel, const char *includer,
                         const struct line *line, const char *own_headers)
{
    if (!*line->header)
        return NULL;
    char *found = find_beside(includer, line);
    if (!found)
        found = find_by_options(kernel, line->header);
    if (!found && own_headers)
        found = find_in(own_headers, -1, line->header);
    return found;
}

static bool is_listed(const kt_strings *paths, const char *path)
{
    kt_array_each (listed, paths)
        if (strcmp(*listed, path) == 0)
            return true;
    return false;
}

/* Appends the headers that one file includes, unless they are listed. */
static bool list_includes(const struct kt_spec_kernel *kernel, const char *path,
                          const char *own_headers, kt_strings *paths, struct kt_error *error)
{
    struct kt_text_file file;
    bool listed = kt_text_file_open(&file, path, error);
    struct kt_reader reader = {.at = file.bytes, .end = file.bytes + file.size};
    struct line line;
    while (listed && next_line(&reader, &line)) {
        char *header = find_header(kernel, path, &line, own_headers);
        if (!header || is_listed(paths, header))
            free(header);
        else if (!kt_strings_take(paths, header))
            listed = kt_fail_memory(error);
    }
    kt_text_file_close(&file);
    return listed;
}

bool kt_sources_list(const struct kt_spec_kernel *kernel, kt_strings *paths, struct kt_error *error)
{
    size_t first = paths->count;
    if (!kt_strings_take(paths, strdup(kernel->source)))
        return kt_fail_memory(error);
    char *own_headers = kt_sources_header_directory();
    bool listed = true;
    /* The list grows as it is read. */
    for (size_t i = first; listed && i < paths->count; i++)
        listed = list_includes(kernel, paths->items[i], own_headers, paths, error);
    free(own_headers);
    return listed;
}

/* Appends an #include line, with `path` in place of the header that it names. */
static void append_include(struct kt_buffer *text, const struct line *line, const char *path)
{
    const char *opener = memchr(line->text, line->quoted ? '"' : '<', line->length);
    size_t before = (size_t)(opener - line->text);
    size_t after = KT_MIN(before + strlen(line->header) + 2, line->length);
    kt_buffer_append(text, line->text, before);
    kt_buffer_printf(text, "\"%s\"", path);
    kt_buffer_append(text, line->text + after, line->length - after);
}

static bool add_copy(const struct kt_spec_kernel *kernel, const char *path, const char *own_headers,
                     kt_strings *texts, struct kt_error *error)
{
    struct kt_text_file file;
    struct kt_buffer text = {0};
    if (!kt_text_file_open(&file, path, error)) {
        kt_text_file_close(&file);
        return false;
    }
    struct kt_reader reader = {.at = file.bytes, .end = file.bytes + file.size};
    struct line line;
    while (next_line(&reader, &line)) {
        char *header = find_header(kernel, path, &line, own_headers);
        if (header)
            append_include(&text, &line, header);
        else
            kt_buffer_append(&text, line.text, line.length);
        free(header);
    }
    kt_text_file_close(&file);
    char *copy = text.failed ? NULL : strdup(kt_buffer_text(&text));
    kt_buffer_free(&text);
    if (!kt_strings_take(texts, copy))
        return kt_fail_memory(error);
    return true;
}

static bool is_marked(const char *path)
{
    struct kt_text_file file;
    struct kt_error ignored;
    (void)kt_text_file_open(&file, path, &ignored);
    bool marked = file.transcoder.encoding != KT_ENCODING_UNMARKED;
    kt_text_file_close(&file);
    return marked;
}

static bool is_any_marked(const kt_strings *paths)
{
    kt_array_each (path, paths)
        if (is_marked(*path))
            return true;
    return false;
}

/* Returns whether it made the copies. */
static bool copy_if_marked(const struct kt_spec_kernel *kernel, kt_strings *paths,
                           kt_strings *texts)
{
    struct kt_error ignored; /* the compiler says what it cannot read */
    if (!kt_sources_list(kernel, paths, &ignored))
        return false;
    if (!is_any_marked(paths))
        return false;
    char *own_headers = kt_sources_header_directory();
    bool copied = true;
    for (size_t i = 0; copied && i < paths->count; i++)
        copied = add_copy(kernel, paths->items[i], own_headers, texts, &ignored);
    free(own_headers);
    return copied;
}

void kt_sources_copy_unmarked(const struct kt_spec_kernel *kernel, kt_strings *paths,
                              kt_strings *texts)
{
    if (!copy_if_marked(kernel, paths, texts)) {
        kt_strings_free(paths);
        kt_strings_free(texts);
    }
}

/* nvcc reads the file itself, and NVRTC its text. UTF-16 without a mark reads as text with NULs. */
static bool is_readable_by_compiler(const struct kt_spec_kernel *kernel, const char *path)
{
    struct kt_text_file file;
    struct kt_error ignored;
    (void)kt_text_file_open(&file, path, &ignored);
    bool is_utf16 = file.transcoder.encoding == KT_ENCODING_UTF16;
    bool readable = !(is_utf16 && kernel->uses_nvcc) && !memchr(file.bytes, 0, file.size);
    kt_text_file_close(&file);
    return readable;
}

void kt_sources_blame_encoding(const struct kt_spec_kernel *kernel, struct kt_error *error)
{
    kt_strings paths = {0};
    struct kt_error ignored;
    (void)kt_sources_list(kernel, &paths, &ignored);
    kt_array_each (path, &paths) {
        if (strstr(error->message, basename(*path)) && !is_readable_by_compiler(kernel, *path)) {
            kt_error_set(error, "%s is not UTF-8 text; if it is UTF-16, save it as UTF-8", *path);
            break;
        }
    }
    kt_strings_free(&paths);
}

/* `open` lists the files that are being copied, and `once` those that said #pragma once. */
struct flattening {
    kt_strings open; /* the files that are being copied, outermost first */
    kt_strings once; /* those that said #pragma once */
    struct kt_buffer *text;
    struct kt_error *error;
};

static bool flatten(struct flattening *flattening, const char *path);

static bool flatten_line(struct flattening *flattening, const char *path, const struct line *line)
{
    char *header = find_beside(path, line);
    if (header) {
        bool copied = flatten(flattening, header);
        free(header);
        return copied;
    }
    if (!line->is_pragma_once)
        kt_buffer_append(flattening->text, line->text, line->length);
    else if (!kt_strings_take(&flattening->once, strdup(path)))
        return kt_fail_memory(flattening->error);
    return true;
}

static bool flatten(struct flattening *flattening, const char *path)
{
    kt_strings *open = &flattening->open;
    if (is_listed(open, path) || is_listed(&flattening->once, path))
        return true;
    if (flattening->text->size > MAX_FLAT_SIZE)
        return true;
    if (!kt_strings_take(open, strdup(path)))
        return kt_fail_memory(flattening->error);

    struct kt_text_file file;
    bool copied = kt_text_file_open(&file, path, flattening->error);
    struct kt_reader reader = {.at = file.bytes, .end = file.bytes + file.size};
    struct line line;
    while (copied && next_line(&reader, &line))
        copied = flatten_line(flattening, path, &line);
    if (file.size && file.bytes[file.size - 1] != '\n')
        kt_buffer_append(flattening->text, "\n", 1);
    kt_text_file_close(&file);

    open->count--;
    free(open->items[open->count]);
    return copied;
}

bool kt_sources_flatten(const char *path, struct kt_buffer *text, struct kt_error *error)
{
    struct flattening flattening = {.text = text, .error = error};
    size_t start = text->size;
    bool copied = flatten(&flattening, path);
    kt_strings_free(&flattening.open);
    kt_strings_free(&flattening.once);
    if (!copied)
        return false;
    /* A header with guards is copied each time that it is named, which can grow without bound. */
    if (text->size > MAX_FLAT_SIZE) {
        text->size = start;
        kt_buffer_printf(text, "#include \"%s\"\n", path);
    }
    if (text->failed)
        return kt_fail_memory(error);
    return true;
}
