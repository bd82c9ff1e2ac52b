/* Which files of a directory make up its trace; docs/imports.md has the rules.
 *
 * The kinds of file are tried in the order of enum kt_file_kind, and the first kind that yields
 * anything is the trace. So exports beside a capture are not read as further processes. Each kind
 * is sought in the directory itself, and failing that in its subdirectories. */
#include "base/file.h"
#include "formats/bundle/bundle.h"
#include "formats/opening.h"

#include <string.h>
#include <sys/stat.h>

/* Hidden entries are being staged, and partial ones written. */
static bool list_entries(kt_strings *paths, const char *directory, bool directories,
                         struct kt_error *error)
{
    kt_strings entries = {0};
    bool listed = kt_file_list(&entries, directory, "", error);
    for (size_t i = 0; listed && i < entries.count; i++) {
        const char *entry = entries.items[i];
        if (*basename(entry) == '.' || kt_text_ends_with(entry, ".partial"))
            continue;
        if (kt_file_is_directory(entry) != directories)
            continue;
        if (!kt_strings_take(paths, strdup(entry)))
            listed = kt_fail_memory(error);
    }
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
    if (!mark)
        return false;
    char *input =
        kt_text_format("%.*s%s.gz", (int)(mark - path), path, mark + strlen(KT_EXPORT_MARK));
    if (!input)
        return false;
    bool found = kt_file_kind(input) != KT_FILE_OTHER || has_unpacked_twin(input);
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
    if (has_unpacked_twin(path))
        return false;
    if (kt_text_ends_with(name, ".json") || kt_text_ends_with(name, ".json.gz"))
        return kind == KT_FILE_OTHER || strstr(name, ".trace.json");
    return kt_text_ends_with(name, ".chrome_trace");
}

/* Adds a file to the trace if it is of the wanted kind. */
static bool open_if_wanted(struct kt_opening *opening, const char *path, enum kt_file_kind wanted,
                           struct kt_error *error)
{
    if (wanted != KT_FILE_FOREIGN_JSON && lies_beside_its_input(path))
        return true;
    enum kt_file_kind kind = kind_in_directory(path);
    bool is_named = wanted != KT_FILE_BUNDLE && is_named_like_json_trace(path, kind);
    bool may_be_damaged_trace = kind == KT_FILE_OTHER && is_named;
    if (kind != wanted && !may_be_damaged_trace)
        return true;
    if (kt_open_file(opening, path, error))
        return true;
    /* JSON that neither looks like a trace nor is named like one is passed over. */
    return wanted != KT_FILE_BUNDLE && !opening->recognised && !is_named;
}

static bool open_files(struct kt_opening *opening, const char *directory, enum kt_file_kind wanted,
                       struct kt_error *error)
{
    kt_strings paths = {0};
    bool opened = list_entries(&paths, directory, false, error);
    for (size_t i = 0; opened && i < paths.count; i++)
        opened = open_if_wanted(opening, paths.items[i], wanted, error);
    kt_strings_free(&paths);
    return opened;
}

/* Where ktrace itself was killed, spools stand in for the bundles. */
static bool open_kind(struct kt_opening *opening, const char *directory, enum kt_file_kind wanted,
                      struct kt_error *error)
{
    size_t known = opening->trace->processes.count;
    if (!open_files(opening, directory, wanted, error))
        return false;
    bool lacks_bundles = wanted == KT_FILE_BUNDLE && opening->trace->processes.count == known;
    if (!lacks_bundles || !opening->options->open_raw_records)
        return true;
    return opening->options->open_raw_records(opening->trace, directory, error);
}

static bool is_empty(const struct kt_trace *trace)
{
    return !trace->processes.count && !trace->sources.count;
}

/* gzip -k keeps the time, so a packed file that is newer than its twin was written anew. */
static bool repeats_its_twin(const char *path)
{
    struct stat packed, plain;
    if (!has_unpacked_twin(path) || stat(path, &packed) != 0)
        return false;
    char *twin = strndup(path, strlen(path) - strlen(".gz"));
    if (!twin)
        return false;
    int status = stat(twin, &plain);
    free(twin);
    return status == 0 && packed.st_mtime <= plain.st_mtime;
}

/* Beside a capture, or another tool's trace, ktrace's own JSON is taken for an export of it. */
static bool is_another_trace(const struct kt_trace *trace, const char *path, enum kt_file_kind read)
{
    static const char *const endings[] = {KT_BUNDLE_SUFFIX, ".trace.json", ".chrome.json",
                                          ".chrome_trace"};
    bool is_named = false;
    for (size_t i = 0; i < KT_COUNT(endings); i++)
        is_named |= kt_text_ends_with(path, endings[i]) ||
                    kt_text_ends_with(path, kt_text_label("%s.gz", endings[i]).text);
    if (!is_named || kt_trace_has_input(trace, path) || repeats_its_twin(path))
        return false;
    switch (kt_file_kind(path)) {
    case KT_FILE_BUNDLE:
        return !lies_beside_its_input(path);
    case KT_FILE_FOREIGN_JSON:
        return true;
    case KT_FILE_OTHER:
        return false;
    default:
        return trace->origin && read != KT_FILE_FOREIGN_JSON;
    }
}

static bool note_passed_over(struct kt_trace *trace, const char *directory, const kt_strings *ranks,
                             enum kt_file_kind read)
{
    kt_strings paths = {0};
    struct kt_error ignored;
    (void)list_entries(&paths, directory, false, &ignored);
    kt_array_each (rank, ranks)
        (void)list_entries(&paths, *rank, false, &ignored);
    const char *first = NULL;
    size_t count = 0;
    kt_array_each (path, &paths) {
        if (!is_another_trace(trace, *path, read))
            continue;
        if (!first)
            first = *path;
        count++;
    }
    char *notice = NULL;
    if (count == 1)
        notice = kt_text_format("1 other trace in the directory is left out: %s; open it by name",
                                first);
    else if (count)
        notice = kt_text_format(
            "%zu other traces in the directory are left out, such as %s; open them by name", count,
            first);
    trace->passed_over = notice ? kt_trace_keep(trace, notice) : NULL;
    free(notice);
    kt_strings_free(&paths);
    return !count || trace->passed_over;
}

/* Each rank of a job may have written a directory of its own. */
static bool open_here_or_in_ranks(struct kt_opening *opening, const char *directory,
                                  const kt_strings *ranks, enum kt_file_kind kind,
                                  struct kt_error *error)
{
    if (!open_kind(opening, directory, kind, error))
        return false;
    if (!is_empty(opening->trace))
        return true;
    kt_array_each (rank, ranks)
        if (!open_kind(opening, *rank, kind, error))
            return false;
    return true;
}

static bool open_first_kind(struct kt_opening *opening, const char *directory,
                            const kt_strings *ranks, struct kt_error *error)
{
    for (enum kt_file_kind kind = 0; kind < KT_FILE_OTHER; kind++) {
        if (!open_here_or_in_ranks(opening, directory, ranks, kind, error))
            return false;
        if (is_empty(opening->trace))
            continue;
        if (!note_passed_over(opening->trace, directory, ranks, kind))
            return kt_fail_memory(error);
        return true;
    }
    return kt_fail(error, "%s holds no trace; record one with: ktrace capture -o %s -- PROGRAM",
                   directory, directory);
}

bool kt_open_directory(struct kt_opening *opening, const char *directory, struct kt_error *error)
{
    kt_strings ranks = {0};
    bool opened = list_entries(&ranks, directory, true, error);
    if (opened)
        opened = open_first_kind(opening, directory, &ranks, error);
    kt_strings_free(&ranks);
    return opened;
}
