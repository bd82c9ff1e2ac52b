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
    bool holds = kt_file_list(&spools, directory, KT_SPOOL_SUFFIX, &ignored) && spools.count;
    kt_strings_free(&spools);
    return holds;
}

char *kt_salvage_find(const char *directory)
{
    if (holds_spools(directory))
        return strdup(directory);
    kt_strings entries = {0};
    struct kt_error ignored;
    const char *newest = NULL;
    double newest_time = 0;
    kt_file_list(&entries, directory, "", &ignored);
    kt_array_each (entry, &entries) {
        struct stat status;
        if (strncmp(basename(*entry), KT_STAGING_PREFIX, strlen(KT_STAGING_PREFIX)) != 0 ||
            stat(*entry, &status) != 0 || !holds_spools(*entry))
            continue;
        double time = (double)status.st_mtim.tv_sec + (double)status.st_mtim.tv_nsec / 1e9;
        if (!newest || time > newest_time) {
            newest = *entry;
            newest_time = time;
        }
    }
    char *found = newest ? strdup(newest) : NULL;
    kt_strings_free(&entries);
    return found;
}

static bool mark_unpublished(void *directory, struct kt_trace *trace, struct kt_error *error)
{
    struct kt_process *process = trace->processes.items;
    struct kt_mapping file = {(const uint8_t *)"", 0};
    struct kt_error ignored;
    char *path = kt_text_format("%s/" KT_SAMPLING_FILE, (const char *)directory);
    if (path)
        kt_file_map(&file, path, &ignored);
    char *sampling = strndup((const char *)file.bytes, file.size);
    char *reason = kt_text_format("these are raw records, which ktrace capture did not publish%s%s",
                                  *process->incomplete ? "; " : "", process->incomplete);
    bool marked = path && sampling && reason &&
                  (process->sampling = kt_trace_keep(trace, sampling)) &&
                  (process->incomplete = kt_trace_keep(trace, reason));
    kt_file_unmap(&file);
    free(reason);
    free(sampling);
    free(path);
    return marked || kt_fail_memory(error);
}

static bool open_spools(struct kt_trace *trace, const char *directory, struct kt_error *error)
{
    char *scratch = kt_tool_make_scratch(error);
    if (!scratch)
        return false;
    size_t count;
    kt_strings bundles = {0};
    struct kt_trace_finisher finisher = {mark_unpublished, (void *)directory};
    bool opened = kt_spools_pack(directory, scratch, &finisher, &count, error) &&
                  (count || kt_fail(error, "%s is of a capture that ended before its first launch",
                                    directory)) &&
                  kt_file_list(&bundles, scratch, KT_BUNDLE_SUFFIX, error);
    kt_array_each (bundle, &bundles)
        opened = opened && kt_bundle_open(trace, *bundle, error);
    kt_tool_remove_scratch(scratch); /* what is open stays mapped */
    kt_strings_free(&bundles);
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
