#include "capture/spool/spool_packer.h"

#include "base/file.h"
#include "capture/spool/spool.h"
#include "capture/spool/spool_reader.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct packing {
    const char *directory; /* of the bundles */
    const char *path;      /* of each, until its rank is known and it can be named */
    const struct kt_trace_finisher *finisher;
    size_t bundle_count;
};

/* A spool is named PID-NUMBER. */
static long spool_pid(const char *path)
{
    return strtol(basename(path), NULL, 10);
}

static bool read_spool(struct kt_trace *trace, const char *path, struct kt_bundle_writer *bundle,
                       struct kt_error *error)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return kt_fail_errno(error, "cannot open %s", path);
    if (!S_ISREG(status.st_mode))
        return kt_fail(error, "%s is not a regular file", path);
    /* An empty one is of a process that was killed as it created it. */
    if (!status.st_size)
        return true;
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return kt_fail_errno(error, "cannot open %s", path);
    bool read = kt_spool_read(trace, descriptor, bundle, 0, error);
    close(descriptor);
    if (!read)
        return kt_fail_in(error, "%s", path);
    return true;
}

/* Bundles open in the order of their names, which is then that of the ranks. */
static bool name_bundle(const struct packing *packing, const struct kt_process *process,
                        struct kt_error *error)
{
    struct kt_label rank = {""};
    if (process->rank >= 0)
        rank = kt_text_label("rank%lld-", (long long)process->rank);
    char *name = kt_text_format("%s/%spid%lld" KT_BUNDLE_SUFFIX, packing->directory, rank.text,
                                (long long)process->pid);
    if (!name)
        return kt_fail_memory(error);
    bool named = rename(packing->path, name) == 0;
    if (!named)
        kt_error_set_errno(error, "cannot write %s", name);
    free(name);
    return named;
}

/* Fills an empty trace. A process that has nothing to say gets no bundle. */
static bool pack_process(struct packing *packing, char *const *spools, size_t count,
                         struct kt_trace *trace, struct kt_error *error)
{
    struct kt_bundle_writer *bundle = kt_bundle_create(packing->path, error);
    if (!bundle)
        return false;
    bool read = true;
    for (size_t i = 0; read && i < count; i++)
        read = read_spool(trace, spools[i], bundle, error);
    bool has_news = trace->launches.count || trace->kernels.count;
    if (read && has_news)
        read = packing->finisher->finish(packing->finisher->self, trace, error);
    if (!read || !has_news) {
        kt_bundle_finish(bundle, NULL, error);
        return read;
    }
    if (!kt_bundle_finish(bundle, trace, error))
        return false;
    if (!name_bundle(packing, trace->processes.items, error))
        return false;
    packing->bundle_count++;
    return true;
}

static bool pack_processes(struct packing *packing, const kt_strings *spools,
                           struct kt_error *error)
{
    for (size_t first = 0; first < spools->count;) {
        long pid = spool_pid(spools->items[first]);
        size_t end = first + 1;
        while (end < spools->count && spool_pid(spools->items[end]) == pid)
            end++;
        struct kt_trace trace = {0};
        bool packed = pack_process(packing, spools->items + first, end - first, &trace, error);
        kt_trace_free(&trace);
        if (!packed)
            return false;
        first = end;
    }
    return true;
}

bool kt_spools_pack(const char *spool_directory, const char *bundle_directory,
                    const struct kt_trace_finisher *finisher, size_t *bundle_count,
                    struct kt_error *error)
{
    *bundle_count = 0;
    char *path = kt_text_format("%s/unnamed", bundle_directory);
    if (!path)
        return kt_fail_memory(error);
    struct packing packing = {.directory = bundle_directory, .path = path, .finisher = finisher};
    kt_strings spools = {0};
    bool packed = kt_file_list(&spools, spool_directory, KT_SPOOL_SUFFIX, error);
    if (packed)
        packed = pack_processes(&packing, &spools, error);
    *bundle_count = packing.bundle_count;
    kt_strings_free(&spools);
    free(path);
    return packed;
}
