#include "kernels/inspect/dump_input.h"

#include "capture/spool/salvage.h"
#include "formats/bundle/bundle.h"
#include "formats/open.h"
#include "formats/stream/input.h"

#include <string.h>
#include <sys/stat.h>

enum {
    MAX_TEXT_SIZE = 1 << 30
};

static bool fail_too_large(struct kt_error *error)
{
    return kt_fail(error, "it is larger than the limit of %s; pass only the part that is needed",
                   kt_text_bytes(MAX_TEXT_SIZE).text);
}

/* For a pipe, UTF-16, and the gzip in which CI services hand out their logs. */
static bool read_stream(struct kt_code_input *input, struct kt_error *error)
{
    struct kt_buffer *whole = &input->streamed;
    FILE *stream = strcmp(input->path, "-") == 0 ? stdin : fopen(input->path, "re");
    if (!stream)
        return kt_fail_errno(error, "cannot open it");
    struct kt_input pieces = {0};
    bool read = kt_input_begin(&pieces, stream, error);
    while (read && pieces.size && !whole->failed) {
        kt_buffer_append(whole, pieces.bytes, pieces.size);
        read = whole->size <= MAX_TEXT_SIZE ? kt_input_next(&pieces, error) : fail_too_large(error);
    }
    kt_input_end(&pieces);
    if (stream != stdin)
        fclose(stream);
    input->bytes = (const uint8_t *)kt_buffer_text(whole);
    input->size = whole->size;
    return read && (!whole->failed || kt_fail_memory(error));
}

static bool holds(const struct kt_code_input *input, const char *text)
{
    return memmem(input->bytes, input->size, text, strlen(text));
}

static bool starts_with(const struct kt_code_input *input, const char *magic)
{
    return input->size >= strlen(magic) && memcmp(input->bytes, magic, strlen(magic)) == 0;
}

static bool is_source(const struct kt_code_input *input)
{
    static const char *const endings[] = {".cu", ".cuh", ".cpp", ".cc", ".cxx", ".h", ".hpp"};
    for (size_t i = 0; i < KT_COUNT(endings); i++)
        if (kt_text_ends_with(input->path, endings[i]))
            return true;
    /* A log may quote source in a warning. */
    return holds(input, "__global__") && !holds(input, "ptxas ") && !holds(input, "nvlink ");
}

static bool classify(struct kt_code_input *input, struct kt_error *error)
{
    if (kt_image_of(input->bytes, input->size).kind != KT_IMAGE_OTHER) {
        input->kind = KT_INPUT_BINARY;
        return kt_binary_read(input->bytes, input->size, &input->modules, error);
    }
    if (kt_bundle_recognise(input->bytes, input->size)) {
        input->kind = KT_INPUT_CAPTURE;
        return true;
    }
    if (kt_text_ends_with(input->path, ".ptx"))
        return kt_fail(error, "it is not PTX, which starts with .version after any comments");
    if (input->size > MAX_TEXT_SIZE)
        return fail_too_large(error);
    input->kind = is_source(input) ? KT_INPUT_SOURCE : KT_INPUT_TEXT;
    return true;
}

bool kt_code_input_open(struct kt_code_input *input, const char *path, struct kt_error *error)
{
    bool is_stdin = strcmp(path, "-") == 0;
    *input = (struct kt_code_input){.path = path, .name = is_stdin ? "the standard input" : path};
    if (!is_stdin && kt_file_is_directory(path)) {
        input->kind = KT_INPUT_CAPTURE;
        return kt_trace_open_with(&input->trace, path,
                                  &(struct kt_open_options){.open_raw_records = kt_salvage_open},
                                  error);
    }
    struct stat status;
    bool is_pipe = is_stdin || (stat(path, &status) == 0 && !S_ISREG(status.st_mode));
    if (!is_pipe && !kt_file_map(&input->mapping, path, error))
        return false;
    input->bytes = input->mapping.bytes;
    input->size = input->mapping.size;
    bool is_coded = starts_with(input, "\x1f\x8b") || starts_with(input, "\xff\xfe") ||
                    starts_with(input, "\xfe\xff");
    if (((is_pipe || is_coded) && !read_stream(input, error)) || !classify(input, error))
        return kt_fail_in(error, "%s", input->name);
    return input->kind != KT_INPUT_CAPTURE ||
           kt_bundle_open_memory(&input->trace, input->bytes, input->size, input->name, error);
}

void kt_code_input_close(struct kt_code_input *input)
{
    kt_trace_free(&input->trace);
    kt_binary_free(&input->modules);
    kt_file_unmap(&input->mapping);
    kt_buffer_free(&input->streamed);
}
