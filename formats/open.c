#include "formats/open.h"

#include "formats/bundle/bundle.h"
#include "formats/device/salvage.h"
#include "formats/import/import.h"
#include "formats/import/importer.h"

#include <string.h>
#include <sys/stat.h>

#define MAX_UNPACKED_BUNDLE_SIZE (UINT64_C(4) << 30)

struct opening {
    struct kt_trace *trace;
    const struct kt_open_options *options;
    bool recognised; /* the latest file was a trace, whether or not it could be read */
};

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
static bool open_stream(struct opening *opening, FILE *file, const char *name, uint64_t size,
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

static bool open_file(struct opening *opening, const char *path, struct kt_error *error)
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

/* Hidden entries are being staged, and partial ones written. */
static bool list_entries(kt_strings *paths, const char *directory, bool directories,
                         struct kt_error *error)
{
    kt_strings entries = {0};
    bool listed = kt_file_list(&entries, directory, "", error);
    kt_array_each (entry, &entries)
        if (listed && *basename(*entry) != '.' && !kt_text_ends_with(*entry, ".partial") &&
            kt_file_is_directory(*entry) == directories)
            listed = kt_strings_take(paths, strdup(*entry)) || kt_fail_memory(error);
    kt_strings_free(&entries);
    return listed;
}

/* gzip -k leaves both files. */
static bool has_unpacked_twin(const char *path)
{
    char *twin = kt_text_ends_with(path, ".gz") ? strndup(path, strlen(path) - 3) : NULL;
    bool found = twin && kt_file_kind(twin) != KT_FILE_OTHER;
    free(twin);
    return found;
}

/* An export takes the name NAME.export.ENDING where NAME.ENDING, packed or not, is its input. */
static bool lies_beside_its_input(const char *path)
{
    const char *mark = strstr(basename(path), KT_EXPORT_MARK ".");
    char *input =
        mark ? kt_text_format("%.*s%s", (int)(mark - path), path, mark + strlen(KT_EXPORT_MARK))
             : NULL;
    char *packed = input ? kt_text_format("%s.gz", input) : NULL;
    bool found =
        packed && (kt_file_kind(input) != KT_FILE_OTHER || kt_file_kind(packed) != KT_FILE_OTHER);
    free(packed);
    free(input);
    return found;
}

/* A file that is named like a trace is one, and fails if it is damaged beyond recognition. */
static enum kt_file_kind kind_in_directory(const char *path)
{
    if (kt_text_ends_with(path, KT_BUNDLE_SUFFIX))
        return KT_FILE_BUNDLE;
    return has_unpacked_twin(path) ? KT_FILE_OTHER : kt_file_kind(path);
}

/* Other JSON may lie beside traces, but a .json file that is not even JSON may be a lost rank. */
static bool is_named_like_json_trace(const char *path, enum kt_file_kind kind)
{
    const char *name = basename(path);
    bool is_json = kt_text_ends_with(name, ".json") || kt_text_ends_with(name, ".json.gz");
    return ((is_json && (kind == KT_FILE_OTHER || strstr(name, ".trace.json"))) ||
            kt_text_ends_with(name, ".chrome_trace")) &&
           !has_unpacked_twin(path);
}

static bool open_files(struct opening *opening, const char *directory, enum kt_file_kind wanted,
                       struct kt_error *error)
{
    kt_strings paths = {0};
    bool opened = list_entries(&paths, directory, false, error);
    kt_array_each (path, &paths) {
        if (lies_beside_its_input(*path))
            continue;
        enum kt_file_kind kind = opened ? kind_in_directory(*path) : KT_FILE_OTHER;
        bool is_named = wanted != KT_FILE_BUNDLE && is_named_like_json_trace(*path, kind);
        if (opened && (kind == wanted || (kind == KT_FILE_OTHER && is_named)))
            opened = open_file(opening, *path, error) ||
                     (wanted != KT_FILE_BUNDLE && !opening->recognised && !is_named);
    }
    kt_strings_free(&paths);
    return opened;
}

/* Where ktrace itself was killed, spools stand in for the bundles. */
static bool open_kind(struct opening *opening, const char *directory, enum kt_file_kind wanted,
                      struct kt_error *error)
{
    size_t known = opening->trace->processes.count;
    if (!open_files(opening, directory, wanted, error))
        return false;
    char *spools = wanted == KT_FILE_BUNDLE && opening->trace->processes.count == known
                       ? kt_salvage_find(directory)
                       : NULL;
    bool opened = !spools || kt_salvage_open(opening->trace, spools, error);
    free(spools);
    return opened;
}

static bool is_empty(const struct kt_trace *trace)
{
    return !trace->processes.count && !trace->sources.count;
}

/* Each rank of a job may have written a directory of its own. */
static bool open_directory(struct opening *opening, const char *directory, struct kt_error *error)
{
    kt_strings ranks = {0};
    bool opened = list_entries(&ranks, directory, true, error);
    for (unsigned kind = 0; opened && kind < KT_FILE_OTHER && is_empty(opening->trace); kind++) {
        opened = open_kind(opening, directory, kind, error);
        if (is_empty(opening->trace))
            kt_array_each (rank, &ranks)
                opened = opened && open_kind(opening, *rank, kind, error);
    }
    kt_strings_free(&ranks);
    return opened &&
           (!is_empty(opening->trace) ||
            kt_fail(error, "%s holds no trace; record one with: ktrace capture -o %s -- PROGRAM",
                    directory, directory));
}

bool kt_trace_open(struct kt_trace *trace, const char *path, struct kt_error *error)
{
    return kt_trace_open_with(trace, path, &(struct kt_open_options){0}, error);
}

bool kt_trace_open_with(struct kt_trace *trace, const char *path,
                        const struct kt_open_options *options, struct kt_error *error)
{
    struct opening opening = {trace, options, false};
    *trace = (struct kt_trace){0};
    return kt_file_is_directory(path) ? open_directory(&opening, path, error)
                                      : open_file(&opening, path, error);
}

bool kt_trace_open_memory(struct kt_trace *trace, const uint8_t *bytes, size_t size,
                          const char *name, const struct kt_open_options *options,
                          struct kt_error *error)
{
    *trace = (struct kt_trace){0};
    FILE *file = fmemopen(size ? (void *)bytes : "", size, "r");
    return file ? open_stream(&(struct opening){trace, options, false}, file, name, 0, error)
                : kt_fail_errno(error, "cannot read %s", name);
}
