#include "capture/spool/spool_packer.h"

#include "base/file.h"
#include "capture/spool/spool.h"
#include "capture/spool/spool_reader.h"
#include "formats/bundle/bundle.h"

#include <string.h>

static long spool_pid(const char *path)
{
    return strtol(basename(path), NULL, 10);
}

static bool add_to_bundle(void *writer, const struct kt_trace *trace,
                          const struct kt_events *events, struct kt_error *error)
{
    return kt_bundle_add(writer, trace, events, error);
}

static bool read_spool(struct kt_trace *trace, const char *path, struct kt_bundle_writer *writer,
                       struct kt_error *error)
{
    struct kt_mapping spool;
    if (!kt_file_map(&spool, path, error))
        return false;
    /* An empty one is of a process that was killed as it created it. */
    bool read = !spool.size ||
                kt_spool_read(trace, spool.bytes, spool.size,
                              &(struct kt_launch_sink){add_to_bundle, writer}, error) ||
                kt_fail_in(error, "%s", path);
    kt_file_unmap(&spool);
    return read;
}

static bool has_news(const struct kt_trace *trace)
{
    return trace->launches.count || trace->kernels.count;
}

/* Bundles open in the order of their names, which is then that of the ranks. */
static bool name_bundle(const char *path, const char *directory, const struct kt_process *process,
                        struct kt_error *error)
{
    struct kt_label rank =
        kt_text_label(process->rank < 0 ? "%.0s" : "%srank%lld-", "", (long long)process->rank);
    char *name = kt_text_format("%s/%spid%lld" KT_BUNDLE_SUFFIX, directory, rank.text,
                                (long long)process->pid);
    bool named = name ? rename(path, name) == 0 || kt_fail_errno(error, "cannot write %s", name)
                      : kt_fail_memory(error);
    free(name);
    return named;
}

static bool pack_process(char *const *spools, size_t count, const char *directory,
                         const struct kt_trace_finisher *finisher, size_t *bundle_count,
                         struct kt_error *error)
{
    struct kt_trace trace = {0};
    char *path = kt_text_format("%s/unnamed", directory);
    struct kt_bundle_writer *writer = path ? kt_bundle_create(path, error) : NULL;
    bool packed = path ? writer != NULL : kt_fail_memory(error);
    for (size_t i = 0; packed && i < count; i++)
        packed = read_spool(&trace, spools[i], writer, error);
    if (packed && has_news(&trace)) {
        packed = finisher->finish(finisher->self, &trace, error);
        packed = kt_bundle_finish(writer, packed ? &trace : NULL, error) &&
                 name_bundle(path, directory, trace.processes.items, error);
        *bundle_count += packed;
    } else if (writer) {
        kt_bundle_finish(writer, NULL, error);
    }
    kt_trace_free(&trace);
    free(path);
    return packed;
}

bool kt_spools_pack(const char *spool_directory, const char *bundle_directory,
                    const struct kt_trace_finisher *finisher, size_t *bundle_count,
                    struct kt_error *error)
{
    kt_strings spools = {0};
    bool packed = kt_file_list(&spools, spool_directory, KT_SPOOL_SUFFIX, error);
    *bundle_count = 0;
    for (size_t first = 0, end = 0; packed && first < spools.count; first = end) {
        while (end < spools.count && spool_pid(spools.items[end]) == spool_pid(spools.items[first]))
            end++;
        packed = pack_process(spools.items + first, end - first, bundle_directory, finisher,
                              bundle_count, error);
    }
    kt_strings_free(&spools);
    return packed;
}
