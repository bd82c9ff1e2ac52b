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
    bool quoted, is_pragma_once;
};

static char *find_in(const char *directory, int length, const char *name)
{
    char *path = kt_text_format("%.*s/%s", *name == '/' ? 0 : length, directory, name);
    char *found = path && !kt_file_is_directory(path) ? realpath(path, NULL) : NULL;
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

static bool next_line(struct kt_reader *reader, struct line *line)
{
    const uint8_t *end = memchr(reader->at, '\n', kt_reader_left(reader));
    line->length = end ? (size_t)(end + 1 - reader->at) : kt_reader_left(reader);
    line->text = (const char *)kt_reader_take(reader, line->length);
    char start[sizeof line->header] = "", opener[2] = "";
    int matched = 0;
    memcpy(start, line->text, KT_MIN(line->length, sizeof start - 1));
    if (sscanf(start, " # include %1[<\"]%1023[^>\"\n]", opener, line->header) != 2)
        *line->header = 0;
    line->quoted = *opener == '"';
    line->is_pragma_once = sscanf(start, " # pragma once%n", &matched) == 0 && matched;
    return line->length;
}

static char *find_beside(const char *includer, const struct line *line)
{
    return line->quoted && *line->header
               ? find_in(includer, (int)(strrchr(includer, '/') - includer), line->header)
               : NULL;
}

static char *find_header(const struct kt_spec_kernel *kernel, const char *includer,
                         const struct line *line, const char *own_headers)
{
    char *found = find_beside(includer, line);
    for (size_t i = 0; !found && kernel->options && i < kernel->options->children.count; i++) {
        const char *option = kernel->options->children.items[i].text;
        if (strncmp(option, "-I", 2) == 0)
            found = find_in(option + 2, -1, line->header);
    }
    return found || !own_headers ? found : find_in(own_headers, -1, line->header);
}

static bool is_listed(const kt_strings *paths, const char *path)
{
    kt_array_each (listed, paths)
        if (strcmp(*listed, path) == 0)
            return true;
    return false;
}

bool kt_sources_list(const struct kt_spec_kernel *kernel, kt_strings *paths, struct kt_error *error)
{
    size_t next = paths->count;
    char *own_headers = kt_sources_header_directory();
    bool listed = kt_strings_take(paths, strdup(kernel->source)) || kt_fail_memory(error);
    for (; listed && next < paths->count; next++) {
        struct kt_text_file file;
        listed = kt_text_file_open(&file, paths->items[next], error);
        struct kt_reader reader = {.at = file.bytes, .end = file.bytes + file.size};
        for (struct line line; listed && next_line(&reader, &line);) {
            char *header =
                *line.header ? find_header(kernel, paths->items[next], &line, own_headers) : NULL;
            if (header && !is_listed(paths, header))
                listed = kt_strings_take(paths, header) || kt_fail_memory(error);
            else
                free(header);
        }
        kt_text_file_close(&file);
    }
    free(own_headers);
    return listed;
}

static void append_naming(struct kt_buffer *text, const struct line *line, const char *header)
{
    const char *opener = memchr(line->text, line->quoted ? '"' : '<', line->length);
    size_t before = (size_t)(opener - line->text),
           after = KT_MIN(before + strlen(line->header) + 2, line->length);
    kt_buffer_append(text, line->text, before);
    kt_buffer_printf(text, "\"%s\"", header);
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
    for (struct line line; next_line(&reader, &line);) {
        char *header = *line.header ? find_header(kernel, path, &line, own_headers) : NULL;
        if (header)
            append_naming(&text, &line, header);
        else
            kt_buffer_append(&text, line.text, line.length);
        free(header);
    }
    bool added = kt_strings_take(texts, strdup(kt_buffer_text(&text))) && !text.failed;
    kt_buffer_free(&text);
    kt_text_file_close(&file);
    return added || kt_fail_memory(error);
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

void kt_sources_copy_unmarked(const struct kt_spec_kernel *kernel, kt_strings *paths,
                              kt_strings *texts)
{
    struct kt_error ignored; /* the compiler says what it cannot read */
    char *own_headers = kt_sources_header_directory();
    bool copied = kt_sources_list(kernel, paths, &ignored), has_mark = false;
    kt_array_each (path, paths)
        has_mark = has_mark || is_marked(*path);
    for (size_t i = 0; has_mark && copied && i < paths->count; i++)
        copied = add_copy(kernel, paths->items[i], own_headers, texts, &ignored);
    free(own_headers);
    if (!copied || !has_mark) {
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
static bool flatten(const char *path, kt_strings *open, kt_strings *once, struct kt_buffer *text,
                    struct kt_error *error)
{
    struct kt_text_file file;
    if (is_listed(open, path) || is_listed(once, path))
        return true;
    if (text->size > MAX_FLAT_SIZE)
        return true;
    if (!kt_strings_take(open, strdup(path)))
        return kt_fail_memory(error);
    bool copied = kt_text_file_open(&file, path, error);
    struct kt_reader reader = {.at = file.bytes, .end = file.bytes + file.size};
    for (struct line line; copied && next_line(&reader, &line);) {
        char *header = find_beside(path, &line);
        if (header)
            copied = flatten(header, open, once, text, error);
        else if (line.is_pragma_once)
            copied = kt_strings_take(once, strdup(path)) || kt_fail_memory(error);
        else
            kt_buffer_append(text, line.text, line.length);
        free(header);
    }
    kt_buffer_printf(text, "%s", file.size && file.bytes[file.size - 1] != '\n' ? "\n" : "");
    kt_text_file_close(&file);
    free(open->items[--open->count]);
    return copied;
}

bool kt_sources_flatten(const char *path, struct kt_buffer *text, struct kt_error *error)
{
    kt_strings open = {0}, once = {0};
    size_t start = text->size;
    bool copied = flatten(path, &open, &once, text, error);
    /* Headers with guards are copied each time that they are named, which can grow without bound.
     */
    if (text->size > MAX_FLAT_SIZE) {
        text->size = start;
        kt_buffer_printf(text, "#include \"%s\"\n", path);
    }
    kt_strings_free(&open);
    kt_strings_free(&once);
    return copied && (!text->failed || kt_fail_memory(error));
}
