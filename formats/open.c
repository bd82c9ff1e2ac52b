#include "formats/open.h"

#include "formats/bundle/bundle.h"
#include "formats/import/import.h"
#include "formats/import/importer.h"
#include "formats/opening.h"

#include <string.h>
#include <sys/stat.h>

#define MAX_UNPACKED_BUNDLE_SIZE (UINT64_C(4) << 30)

static enum kt_file_kind kind_of(const struct kt_input *input)
{
    if (kt_bundle_recognise(input->bytes, input->size))
        return KT_FILE_BUNDLE;
    if (kt_input_starts_with(input, KT_IKET_SIGNATURE))
        return KT_FILE_OWN_IKET;
    if (kt_input_starts_with(input, KT_CHROME_SIGNATURE))
        return KT_FILE_OWN_CHROME;
    size_t at = 0;
    while (at < input->size && input->bytes[at] && strchr(" \t\r\n", input->bytes[at]))
        at++;
    return at < input->size && input->bytes[at] && strchr("{[/", input->bytes[at])
               ? KT_FILE_FOREIGN_JSON
               : KT_FILE_OTHER;
}

enum kt_file_kind kt_file_kind(const char *path)
{
    struct stat status;
    FILE *file = stat(path, &status) == 0 && S_ISREG(status.st_mode) ? fopen(path, "re") : NULL;
    if (!file)
        return KT_FILE_OTHER;
    struct kt_input input;
    struct kt_error ignored;
    enum kt_file_kind kind =
        kt_input_begin(&input, file, &ignored) ? kind_of(&input) : KT_FILE_OTHER;
    kt_input_end(&input);
    fclose(file);
    return kind;
}

static bool refuse(const struct kt_input *input, struct kt_error *error)
{
    static const struct {
        const char *start, *remedy;
    } known[] = {
        {"PK\3\4", "it is a zip archive; unpack it first"},
        {"\x28\xb5\x2f\xfd", "it is compressed with zstd; unpack it first"},
        {"\3757zXZ", "it is compressed with xz; unpack it first"},
        {"BZh", "it is compressed with bzip2; unpack it first"},
        {"<!", "it is a web page; open it in a browser"},
        {"version https://git-lfs", "it is a Git LFS pointer; run git lfs pull"},
    };
    if (!input->size)
        return kt_fail(error, "it is empty");
    for (size_t i = 0; i < KT_COUNT(known); i++)
        if (kt_input_starts_with(input, known[i].start))
            return kt_fail(error, "%s", known[i].remedy);
    return kt_fail(error, "byte 0: it is not a ktrace bundle, run-iket JSON or Chrome trace JSON");
}

/* A bundle that cannot be mapped is held by a source that no launch names. */
static bool open_unpacked_bundle(struct kt_trace *trace, struct kt_input *input, const char *name,
                                 struct kt_error *error)
{
    struct kt_buffer whole = {0};
    bool read = true;
    while (read && input->size) {
        kt_buffer_append(&whole, input->bytes, input->size);
        read = (!whole.failed || kt_fail_memory(error)) &&
               (whole.size <= MAX_UNPACKED_BUNDLE_SIZE ||
                kt_fail(error, "it holds over %s; unpack it into a file first",
                        kt_text_bytes(MAX_UNPACKED_BUNDLE_SIZE).text)) &&
               kt_input_next(input, error);
    }
    struct kt_source holder = {.close = free, .self = whole.bytes};
    if (read && (kt_array_push(&trace->sources, holder) || kt_fail_memory(error)))
        return kt_bundle_open_memory(trace, whole.bytes, whole.size, name, error);
    kt_buffer_free(&whole);
    return kt_fail_in(error, "%s", name);
}

/* `size` is 0 unless `name` is a regular file. Closes the file. */
static bool open_stream(struct kt_opening *opening, FILE *file, const char *name, uint64_t size,
                        struct kt_error *error)
{
    struct kt_input input;
    bool opened = kt_input_begin(&input, file, error);
    enum kt_file_kind kind = opened ? kind_of(&input) : KT_FILE_OTHER;
    opening->recognised = !opened || kind == KT_FILE_BUNDLE;
    if (kind == KT_FILE_BUNDLE)
        opened = size && !input.is_gzip ? kt_bundle_open(opening->trace, name, error)
                                        : open_unpacked_bundle(opening->trace, &input, name, error);
    else if (kind == KT_FILE_OTHER)
        opened = (opened && refuse(&input, error)) || kt_fail_in(error, "%s", name);
    else
        opened = kt_import(opening->trace, &input, name, size, opening->options,
                           &opening->recognised, error) ||
                 kt_fail_in(error, "%s", name);
    kt_input_end(&input);
    fclose(file);
    return opened;
}

bool kt_open_file(struct kt_opening *opening, const char *path, struct kt_error *error)
{
    struct stat status;
    FILE *file = fopen(path, "re");
    opening->recognised = true;
    if (!file)
        return kt_fail_errno(error, "cannot open %s", path);
    bool is_regular = fstat(fileno(file), &status) == 0 && S_ISREG(status.st_mode);
    if (!open_stream(opening, file, path, is_regular ? (uint64_t)status.st_size : 0, error))
        return false;
    const char *kept = kt_trace_keep(opening->trace, path);
    return !is_regular || (kept && kt_array_push(&opening->trace->inputs, kept)) ||
           kt_fail_memory(error);
}

bool kt_trace_open(struct kt_trace *trace, const char *path, struct kt_error *error)
{
    return kt_trace_open_with(trace, path, &(struct kt_open_options){0}, error);
}

bool kt_trace_open_with(struct kt_trace *trace, const char *path,
                        const struct kt_open_options *options, struct kt_error *error)
{
    struct kt_opening opening = {trace, options, false};
    *trace = (struct kt_trace){0};
    return kt_file_is_directory(path) ? kt_open_directory(&opening, path, error)
                                      : kt_open_file(&opening, path, error);
}

bool kt_trace_open_memory(struct kt_trace *trace, const uint8_t *bytes, size_t size,
                          const char *name, const struct kt_open_options *options,
                          struct kt_error *error)
{
    *trace = (struct kt_trace){0};
    FILE *file = fmemopen(size ? (void *)bytes : "", size, "r");
    return file ? open_stream(&(struct kt_opening){trace, options, false}, file, name, 0, error)
                : kt_fail_errno(error, "cannot read %s", name);
}
