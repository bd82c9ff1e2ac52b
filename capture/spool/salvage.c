#include "capture/spool/salvage.h"

#include "base/file.h"
#include "base/tool.h"
#include "capture/spool/spool.h"
#include "capture/spool/spool_packer.h"
#include "formats/bundle/bundle.h"

#include <string.h>
#include <sys/stat.h>

static bool holds_spools(const char *directory)
{
    kt_strings spools = {0};
    struct kt_error ignored;
    kt_file_list(&spools, directory, KT_SPOOL_SUFFIX, &ignored);
    bool holds = spools.count > 0;
    kt_strings_free(&spools);
    return holds;
}

/* When a staging directory with spools last changed, in seconds; negative for anything else. */
static double staging_time(const char *path)
{
    if (!kt_text_starts_with(basename(path), KT_STAGING_PREFIX) || !holds_spools(path))
        return -1;
    struct stat status;
    if (stat(path, &status) != 0)
        return -1;
    return (double)status.st_mtim.tv_sec + (double)status.st_mtim.tv_nsec / 1e9;
}

char *kt_salvage_find(const char *directory)
{
    if (holds_spools(directory))
        return strdup(directory);
    kt_strings entries = {0};
    struct kt_error ignored;
    kt_file_list(&entries, directory, "", &ignored);
    const char *newest = NULL;
    double newest_time = -1;
    kt_array_each (entry, &entries) {
        double time = staging_time(*entry);
        if (time > newest_time) {
            newest = *entry;
            newest_time = time;
        }
    }
    char *found = newest ? strdup(newest) : NULL;
    kt_strings_free(&entries);
    return found;
}

/* Returns a string to free, which is empty if there is no such file; or NULL without memory. */
static char *read_sampling(const char *directory)
{
    char *path = kt_text_format("%s/" KT_SAMPLING_FILE, directory);
    if (!path)
        return NULL;
    struct kt_mapping file;
    struct kt_error ignored;
    bool found = kt_file_map(&file, path, &ignored);
    free(path);
    if (!found)
        return strdup("");
    char *sampling = strndup((const char *)file.bytes, file.size);
    kt_file_unmap(&file);
    return sampling;
}

/* Frees `text`, and fails if that is NULL. */
static bool take_text(struct kt_trace *trace, const char **field, char *text)
{
    if (!text)
        return false;
    *field = kt_trace_keep(trace, text);
    free(text);
    return *field != NULL;
}

static bool mark_unpublished(void *directory, struct kt_trace *trace, struct kt_error *error)
{
    struct kt_process *process = trace->processes.items;
    if (!take_text(trace, &process->sampling, read_sampling(directory)))
        return kt_fail_memory(error);
    char *reason = kt_text_format("these are raw records, which ktrace capture did not publish%s%s",
                                  *process->incomplete ? "; " : "", process->incomplete);
    if (!take_text(trace, &process->incomplete, reason))
        return kt_fail_memory(error);
    return true;
}

static bool pack_and_open(struct kt_trace *trace, const char *directory, const char *scratch,
                          struct kt_error *error)
{
    struct kt_trace_finisher finisher = {mark_unpublished, (void *)directory};
    size_t count;
    if (!kt_spools_pack(directory, scratch, &finisher, &count, error))
        return false;
    if (!count)
        return kt_fail(error, "%s is of a capture that ended before its first launch", directory);
    kt_strings bundles = {0};
    bool opened = kt_file_list(&bundles, scratch, KT_BUNDLE_SUFFIX, error);
    for (size_t i = 0; opened && i < bundles.count; i++)
        opened = kt_bundle_open(trace, bundles.items[i], error);
    kt_strings_free(&bundles);
    return opened;
}

static bool open_spools(struct kt_trace *trace, const char *directory, struct kt_error *error)
{
    char *scratch = kt_tool_make_scratch(error);
    if (!scratch)
        return false;
    bool opened = pack_and_open(trace, directory, scratch, error);
    kt_tool_remove_scratch(scratch); /* what is open stays mapped */
    return opened;
}

bool kt_salvage_open(struct kt_trace *trace, const char *directory, struct kt_error *error)
{
    char *spools = kt_salvage_find(directory);
    if (!spools)
        return true;
    bool opened = open_spools(trace, spools, error);
    free(spools);
    return opened;
}
