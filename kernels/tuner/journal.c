#include "kernels/tuner/journal.h"

#include "base/version.h"
#include "formats/tuning/trials.h"
#include "kernels/spec/sources.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>
#include <zlib.h>

/* Two unrelated sums, 96 bits in all. */
struct digest {
    uint64_t hash;
    unsigned long crc;
};

static void add_bytes(struct digest *digest, const void *bytes, size_t size)
{
    digest->hash = kt_hash(bytes, size, digest->hash + size);
    digest->crc = crc32_z(digest->crc, bytes, size);
}

static bool add_file(struct digest *digest, const char *path, struct kt_error *error)
{
    struct kt_mapping file;
    if (!path || !kt_file_map(&file, path, error))
        return !path;
    add_bytes(digest, file.bytes, file.size);
    kt_file_unmap(&file);
    return true;
}

static bool add_files(struct digest *digest, const struct kt_runner *runner, struct kt_error *error)
{
    const struct kt_spec *spec = &runner->spec;
    kt_strings sources = {0};
    bool added = kt_sources_list(&spec->kernel, &sources, error) &&
                 (!spec->reference.entry || kt_sources_list(&spec->reference, &sources, error)) &&
                 add_file(digest, runner->command[1], error) &&
                 add_file(digest, spec->supply_function.library, error) &&
                 add_file(digest, spec->reference_function.library, error) &&
                 add_file(digest, spec->check_function.library, error);
    kt_array_each (source, &sources)
        added = added && add_file(digest, *source, error);
    for (size_t i = 0; i < spec->argument_count; i++)
        added = added && add_file(digest, spec->arguments[i].file, error) &&
                add_file(digest, spec->arguments[i].expected_file, error);
    kt_strings_free(&sources);
    return added;
}

static const char *variable(const char *name)
{
    const char *value = getenv(name);
    return value ? value : "";
}

static bool make_key(struct kt_journal *journal, const struct kt_runner *runner,
                     const struct kt_job *job, const char *compilers, struct kt_error *error)
{
    const struct kt_timing_options *timing = &job->timing;
    struct digest digest = {0};
    char *facts = kt_text_format(
        KT_VERSION "\n%s\n%d\n%s\n%s\n%s\n%s\n%s\n%d %a %d %a %a %u %u %a %a %d %u",
        runner->gpu.name, runner->gpu.sm_count, runner->gpu.driver, runner->target, compilers,
        variable("NVCC_PREPEND_FLAGS"), variable("NVCC_APPEND_FLAGS"), job->checks,
        runner->options.timeout, (int)timing->backend, timing->warmup_ms, timing->rep_ms,
        timing->warmup_count, timing->sample_count, timing->max_noise, timing->cutoff, timing->hot,
        timing->flush_mib);
    if (!facts)
        return kt_fail_memory(error);
    add_bytes(&digest, facts, strlen(facts));
    free(facts);
    bool made = add_files(&digest, runner, error);
    journal->key = kt_text_label("%016" PRIx64 "%08lx", digest.hash, digest.crc);
    return made;
}

static char *find_directory(struct kt_error *error)
{
    char *directory =
        *variable("KTRACE_CACHE")     ? kt_text_format("%s/tune", variable("KTRACE_CACHE"))
        : *variable("XDG_CACHE_HOME") ? kt_text_format("%s/ktrace/tune", variable("XDG_CACHE_HOME"))
        : *variable("HOME")           ? kt_text_format("%s/.cache/ktrace/tune", variable("HOME"))
                                      : NULL;
    if (directory && kt_file_make_directories(directory, error))
        return directory;
    if (!directory)
        kt_error_set(error, "HOME is not set");
    kt_error_prefix(error, "no place for the cache of trials; name one in KTRACE_CACHE");
    free(directory);
    return NULL;
}

static bool read_earlier(struct kt_journal *journal, const struct kt_spec *spec,
                         struct kt_trials *trials, struct kt_error *error)
{
    struct kt_mapping file;
    size_t damaged;
    bool loaded = kt_file_map(&file, journal->path, error) &&
                  (kt_trials_parse(trials, &spec->space, file.bytes, file.size, &damaged, error) ||
                   kt_fail_in(error, "%s (--fresh empties it)", journal->path));
    /* A line that a crash cut short must not swallow the next. */
    if (file.size && file.bytes[file.size - 1] != '\n')
        fputc('\n', journal->stream);
    kt_file_unmap(&file);
    return loaded;
}

bool kt_journal_open(struct kt_journal *journal, const struct kt_runner *runner,
                     const struct kt_job *job, const char *compilers, bool fresh,
                     struct kt_trials *trials, struct kt_error *error)
{
    char *directory = NULL;
    if (!make_key(journal, runner, job, compilers, error) || !(directory = find_directory(error)))
        return false;
    journal->path = kt_text_format("%s/%s.jsonl", directory, journal->key.text);
    free(directory);
    if (!journal->path || !(journal->stream = fopen(journal->path, "ae")))
        return kt_fail_errno(error, "cannot write %s", journal->path ? journal->path : "the cache");
    if (flock(fileno(journal->stream), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
        return kt_fail(error, "another ktrace is doing this very search (%s); wait for it",
                       journal->path);
    if (fresh && ftruncate(fileno(journal->stream), 0) != 0)
        return kt_fail_errno(error, "cannot empty %s", journal->path);
    return read_earlier(journal, &runner->spec, trials, error);
}

static bool flush(struct kt_journal *journal, struct kt_error *error)
{
    return fflush(journal->stream) == 0 || kt_fail_errno(error, "cannot write %s", journal->path);
}

bool kt_journal_add(struct kt_journal *journal, const struct kt_spec *spec,
                    const struct kt_trial *trial, struct kt_error *error)
{
    if (!kt_trial_write(trial, &spec->space, journal->stream, error))
        return false;
    return flush(journal, error);
}

bool kt_journal_add_reference(struct kt_journal *journal, double latency, struct kt_error *error)
{
    if (!kt_trials_write_reference(latency, journal->stream, error))
        return false;
    return flush(journal, error);
}

void kt_journal_close(struct kt_journal *journal)
{
    if (journal->stream)
        fclose(journal->stream);
    free(journal->path);
    *journal = (struct kt_journal){0};
}
