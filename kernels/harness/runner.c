#include "kernels/harness/runner.h"

#include "base/file.h"
#include "base/tool.h"
#include "kernels/harness/stored_kernel.h"

#include <math.h>
#include <string.h>
#include <unistd.h>

bool kt_answer_check(const struct kt_answer *answer, const char *subject, struct kt_error *error)
{
    static const char *const verbs[] = {[KT_STATUS_COMPILE_ERROR] = "does not compile",
                                        [KT_STATUS_CANNOT_LAUNCH] = "cannot launch",
                                        [KT_STATUS_WRONG] = "is wrong",
                                        [KT_STATUS_FAULT] = "faulted",
                                        [KT_STATUS_TIMEOUT] = "timed out",
                                        [KT_STATUS_BROKEN] = "failed"};
    return answer->status <= KT_STATUS_COMPILED ||
           kt_fail(error, "%s %s: %s", subject, verbs[answer->status], answer->reason.message);
}

bool kt_runner_wait(struct kt_runner *runner, struct kt_error *error)
{
    kt_workers_wait(runner->workers, KT_COUNT(runner->workers));
    if (runner->options.interrupted && *runner->options.interrupted)
        return kt_fail(error, "interrupted");
    return !runner->meanwhile || runner->meanwhile(runner->context, error);
}

bool kt_runner_ask(struct kt_runner *runner, size_t worker, const struct kt_job *job,
                   double seconds, struct kt_answer *answer, struct kt_error *error)
{
    if (!kt_worker_send(&runner->workers[worker], runner->command, job, seconds, error))
        return false;
    while (!kt_worker_collect(&runner->workers[worker], answer))
        if (!kt_runner_wait(runner, error))
            return false;
    return answer->status != KT_STATUS_BROKEN || kt_fail(error, "%s", answer->reason.message);
}

/* What a dry run goes by where there is no GPU. */
static void assume_gpu(struct kt_runner *runner)
{
    long arch = runner->spec.target ? strtol(runner->spec.target + 3, NULL, 10) : 90;
    int kib = arch < 80 ? 64 : arch == 80 || arch == 87 ? 163 : arch < 90 || arch >= 120 ? 99 : 227;
    runner->gpu = (struct kt_gpu){.major = (int)arch / 10,
                                  .minor = (int)arch % 10,
                                  .sm_count = 132,
                                  .max_shared = kib * 1024};
}

static bool open_gpu(struct kt_runner *runner, struct kt_error *error)
{
    struct kt_answer answer;
    if (kt_runner_ask(runner, KT_GPU_WORKER, &(struct kt_job){.kind = KT_JOB_OPEN_GPU},
                      KT_SETUP_SECONDS, &answer, error) &&
        kt_answer_check(&answer, "opening the GPU", error))
        runner->gpu = answer.gpu;
    else if (runner->options.gpu_optional)
        assume_gpu(runner), *error->message = 0;
    else
        return false;
    const struct kt_gpu *gpu = &runner->gpu;
    struct kt_label own =
        kt_text_label("sm_%d%d%s", gpu->major, gpu->minor, gpu->major >= 9 ? "a" : "");
    snprintf(runner->target, sizeof runner->target, "%.15s",
             runner->spec.target ? runner->spec.target : own.text);
    return true;
}

static bool read_spec(struct kt_runner *runner, struct kt_error *error)
{
    const struct kt_run_options *options = &runner->options;
    runner->is_result = kt_file_is_directory(options->path);
    if (!runner->is_result &&
        (kt_text_ends_with(options->path, ".cu") || kt_text_ends_with(options->path, ".cuh")))
        return kt_fail(error, "%s is a source; name a JSON spec that describes its kernel",
                       options->path);
    if (!runner->is_result)
        return kt_spec_read(&runner->spec, options->path, options->settings, error) &&
               (access(runner->spec.kernel.source, R_OK) == 0 ||
                kt_fail_errno(error, "%s: cannot read its source, %s", options->path,
                              runner->spec.kernel.source));
    if (options->settings && *options->settings)
        return kt_fail(error, "%s is compiled already, so -D cannot change it; use its spec",
                       options->path);
    return kt_stored_kernel_load(options->path, &runner->spec, &runner->stored, &runner->reference,
                                 error);
}

/* Workers read this copy, which has the settings applied and does not change under them. */
static bool share_spec(struct kt_runner *runner, struct kt_error *error)
{
    struct kt_output output;
    if (!(runner->command[0] = kt_worker_find_program(error)) ||
        !(runner->directory = kt_tool_make_scratch(error)))
        return false;
    if (!(runner->command[1] = kt_text_format("%s/spec.json", runner->directory)))
        return kt_fail_memory(error);
    if (!kt_output_open(&output, runner->command[1], error))
        return false;
    struct kt_json_writer json;
    kt_json_begin(&json, output.stream, KT_JSON_SPACED);
    kt_node_put_json(&runner->spec.tree, &json, NULL);
    bool written = kt_json_end(&json, error);
    return kt_output_close(&output, written, error);
}

struct kt_runner *kt_runner_open(const struct kt_run_options *options, struct kt_error *error)
{
    struct kt_runner *runner = calloc(1, sizeof *runner);
    if (!runner) {
        kt_error_set(error, "out of memory");
        return NULL;
    }
    runner->options = *options;
    if (read_spec(runner, error) && share_spec(runner, error) && open_gpu(runner, error))
        return runner;
    kt_runner_close(runner);
    return NULL;
}

void kt_runner_close(struct kt_runner *runner)
{
    if (!runner)
        return;
    kt_workers_stop(runner->workers, KT_COUNT(runner->workers));
    kt_tool_remove_scratch(runner->directory);
    free(runner->command[0]);
    free(runner->command[1]);
    kt_spec_free(&runner->spec);
    free(runner);
}

bool kt_runner_fits(const struct kt_runner *runner, const struct kt_spec_kernel *kernel,
                    uint32_t configuration, const struct kt_resources *resources,
                    struct kt_error *why_not)
{
    struct kt_plan plan;
    return kt_plan_make(&plan, &runner->spec, kernel, configuration, &runner->gpu, why_not) &&
           kt_plan_fits(&plan, resources, &runner->gpu, why_not);
}

void kt_runner_plan_compile(const struct kt_runner *runner, uint32_t configuration,
                            const char *name, struct kt_job *job)
{
    *job = (struct kt_job){
        .kind = KT_JOB_COMPILE, .gpu = runner->gpu, .binary.configuration = configuration};
    memcpy(job->target, runner->target, sizeof job->target);
    snprintf(job->binary.path, sizeof job->binary.path, "%s/%s.cubin", runner->directory, name);
}

bool kt_runner_compile(struct kt_runner *runner, const struct kt_job *job, struct kt_binary *binary,
                       struct kt_error *error)
{
    const struct kt_spec_kernel *kernel =
        job->binary.is_reference ? &runner->spec.reference : &runner->spec.kernel;
    struct kt_answer answer;
    if (!kt_runner_ask(runner, KT_OWN_COMPILER, job, KT_SETUP_SECONDS, &answer, error) ||
        !kt_answer_check(&answer, kernel->entry, error))
        return false;
    *binary = answer.binary;
    return kt_runner_fits(runner, kernel, binary->configuration, &binary->resources, error) ||
           kt_fail_in(error, "%s cannot launch", kernel->entry);
}

bool kt_runner_build_reference(struct kt_runner *runner, struct kt_error *error)
{
    if (!runner->spec.reference.entry || *runner->reference.symbol)
        return true;
    struct kt_job job;
    kt_runner_plan_compile(runner, runner->spec.default_configuration, "reference", &job);
    job.binary.is_reference = true;
    return kt_runner_compile(runner, &job, &runner->reference, error) ||
           kt_fail_in(error, "the reference");
}

bool kt_runner_build_default(struct kt_runner *runner, struct kt_binary *binary,
                             struct kt_error *error)
{
    const struct kt_spec *spec = &runner->spec;
    const struct kt_node *broken;
    struct kt_job job;
    *binary = runner->stored;
    if (runner->is_result)
        return true;
    if (!kt_configuration_restrict(spec, spec->default_configuration, &runner->gpu, &broken, error))
        return false;
    if (broken)
        return kt_fail(error,
                       "%s:%u:%u: the default configuration breaks \"%s\"; choose another with "
                       "-D NAME=VALUE or \"defaults\"",
                       spec->name, broken->line, broken->column, broken->text);
    kt_runner_plan_compile(runner, spec->default_configuration, "default", &job);
    return kt_runner_compile(runner, &job, binary, error);
}

static bool prepare(struct kt_runner *runner, bool checks, struct kt_error *error)
{
    if (!runner->workers[KT_GPU_WORKER].pid)
        runner->is_prepared = runner->has_expected = false;
    if (runner->is_prepared && (runner->has_expected || !checks))
        return true;
    if (checks && !kt_runner_build_reference(runner, error))
        return false;
    struct kt_job job = {.kind = KT_JOB_PREPARE, .binary = runner->reference, .checks = checks};
    struct kt_answer answer;
    runner->is_prepared =
        kt_runner_ask(runner, KT_GPU_WORKER, &job, fmax(KT_SETUP_SECONDS, runner->options.timeout),
                      &answer, error) &&
        kt_answer_check(&answer, checks ? "the reference, or the supply," : "the supply", error);
    runner->has_expected = checks;
    return runner->is_prepared;
}

bool kt_runner_run(struct kt_runner *runner, const struct kt_job *job, struct kt_answer *answer,
                   struct kt_error *error)
{
    const struct kt_timing_options *timing = &job->timing;
    double budget_ms =
        timing->warmup_ms + timing->rep_ms + (timing->max_noise > 0 ? timing->max_noise_ms : 0);
    double seconds =
        runner->options.timeout > 0 ? runner->options.timeout + budget_ms / 1e3 : INFINITY;
    /* A plain reference may well be slow, and has no search to hold up. */
    if (job->binary.is_reference)
        seconds = fmax(seconds, KT_SETUP_SECONDS);
    return prepare(runner, job->checks, error) &&
           kt_runner_ask(runner, KT_GPU_WORKER, job, seconds, answer, error);
}

bool kt_runner_time_reference(struct kt_runner *runner, const struct kt_timing_options *options,
                              struct kt_timing *timing, struct kt_error *error)
{
    *timing = (struct kt_timing){0};
    if (!runner->spec.reference.entry)
        return true;
    if (!kt_runner_build_reference(runner, error))
        return false;
    struct kt_job job = {
        .kind = KT_JOB_RUN, .binary = runner->reference, .times = true, .timing = *options};
    struct kt_answer answer;
    if (!kt_runner_run(runner, &job, &answer, error) ||
        !kt_answer_check(&answer, "the reference", error))
        return false;
    *timing = answer.timing;
    return true;
}
