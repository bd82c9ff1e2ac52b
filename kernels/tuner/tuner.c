#include "kernels/tuner/tuner.h"

#include "base/clock.h"
#include "base/progress.h"
#include "kernels/tuner/result_writer.h"

#include <inttypes.h>
#include <math.h>
#include <sched.h>
#include <string.h>
#include <unistd.h>

enum {
    FIRST_COMPILER = KT_OWN_COMPILER + 1,
    AHEAD = 8 /* compiled kernels that may wait for the GPU, for each job */
};

struct tuner {
    struct kt_runner *runner;
    const struct kt_tune_options *options;
    struct kt_tuning *tuning;
    struct kt_search search;
    struct kt_journal journal;
    struct kt_job run; /* what each trial does */
    struct kt_progress progress;

    size_t jobs;
    uint32_t compiling[KT_MAX_JOBS];
    KT_ARRAY(struct kt_binary) ready; /* oldest first */
    size_t out;                       /* handed out by the search, and not yet recorded */
    struct kt_binary best;            /* if this run found it */
    double best_latency;              /* of cached trials too */
    double spent_seconds, last_end;
    struct kt_label activity;
};

static bool is_out_of_time(const struct tuner *tuner)
{
    return tuner->options->max_seconds > 0 && tuner->spent_seconds >= tuner->options->max_seconds;
}

static void show_progress(struct tuner *tuner)
{
    double done = (double)tuner->tuning->trials.list.count, limit = tuner->options->max_seconds;
    double by_time = limit > 0 ? tuner->spent_seconds / limit * (double)tuner->progress.total : 0;
    bool has_best = isfinite(tuner->best_latency);
    tuner->activity =
        kt_text_label("%s %.0f/%" PRIu64 "%s", tuner->options->dry_run ? "compiling" : "tuning",
                      done, tuner->progress.total,
                      has_best ? kt_text_label(", best %8.4f ms", tuner->best_latency).text : "");
    kt_progress_update(&tuner->progress, (uint64_t)fmax(done, by_time));
}

/* `resources` is NULL if the configuration was not compiled. */
static bool record(struct tuner *tuner, uint32_t configuration,
                   const struct kt_resources *resources, const struct kt_answer *answer,
                   struct kt_error *error)
{
    const struct kt_runner *runner = tuner->runner;
    struct kt_plan plan;
    bool timed = answer->status == KT_STATUS_OK;
    bool planned = resources && resources->static_shared >= 0 &&
                   kt_plan_make(&plan, &runner->spec, &runner->spec.kernel, configuration,
                                &runner->gpu, error);
    double now = kt_now();
    struct kt_trial trial = {
        .configuration = configuration,
        .status = answer->status,
        .latency = timed ? answer->timing.median : NAN,
        .noise = timed ? answer->timing.noise : NAN,
        .throttled = timed && kt_timing_throttled(&answer->timing),
        .stopped_early = timed && answer->timing.stopped_early,
        .samples = timed ? (int64_t)answer->timing.samples : KT_UNKNOWN,
        .registers = resources ? resources->registers : KT_UNKNOWN,
        .spill_stores = resources ? resources->spill_stores : KT_UNKNOWN,
        .spill_loads = resources ? resources->spill_loads : KT_UNKNOWN,
        .shared = planned ? resources->static_shared + plan.shared : KT_UNKNOWN,
        .seconds = now - tuner->last_end,
    };
    if (!kt_array_reserve(&tuner->tuning->trials.list, tuner->tuning->trials.list.count + 1) ||
        (answer->status > KT_STATUS_COMPILED && !(trial.reason = strdup(answer->reason.message))))
        return kt_fail_memory(error);
    tuner->tuning->trials.list.items[tuner->tuning->trials.list.count++] = trial;
    tuner->last_end = now;
    tuner->spent_seconds += trial.seconds;
    tuner->out--;
    kt_search_report(&tuner->search, configuration, trial.latency);
    return tuner->options->dry_run || kt_journal_add(&tuner->journal, &runner->spec, &trial, error);
}

static bool take_compiled(struct tuner *tuner, uint32_t configuration, struct kt_answer *answer,
                          struct kt_error *error)
{
    const struct kt_binary *binary = &answer->binary;
    if (answer->status == KT_STATUS_BROKEN)
        return kt_fail(error, "%s", answer->reason.message);
    if (answer->status != KT_STATUS_COMPILED) {
        answer->status = KT_STATUS_COMPILE_ERROR;
        return record(tuner, configuration, NULL, answer, error);
    }
    if (!kt_runner_fits(tuner->runner, &tuner->runner->spec.kernel, configuration,
                        &binary->resources, &answer->reason))
        answer->status = KT_STATUS_CANNOT_LAUNCH;
    else if (!tuner->options->dry_run)
        return kt_array_push(&tuner->ready, *binary) || kt_fail_memory(error);
    unlink(binary->path);
    return record(tuner, configuration, &binary->resources, answer, error);
}

static uint32_t next_in_budget(struct tuner *tuner)
{
    uint32_t most = tuner->options->max_trials;
    if ((most && tuner->tuning->trials.list.count + tuner->out >= most) || is_out_of_time(tuner) ||
        tuner->ready.count >= AHEAD * tuner->jobs)
        return KT_NONE;
    uint32_t configuration = kt_search_next(&tuner->search);
    tuner->out += configuration != KT_NONE;
    return configuration;
}

/* What cannot launch whatever it compiles to is recorded at once. */
static bool feed(struct tuner *tuner, size_t job, struct kt_error *error)
{
    struct kt_runner *runner = tuner->runner;
    struct kt_answer pruned = {.status = KT_STATUS_CANNOT_LAUNCH};
    for (uint32_t next; (next = next_in_budget(tuner)) != KT_NONE;) {
        if (kt_runner_fits(runner, &runner->spec.kernel, next, NULL, &pruned.reason)) {
            struct kt_job compile;
            kt_runner_plan_compile(runner, next, kt_text_label("%u", next).text, &compile);
            tuner->compiling[job] = next;
            return kt_worker_send(&runner->workers[FIRST_COMPILER + job], runner->command, &compile,
                                  KT_SETUP_SECONDS, error);
        }
        if (!record(tuner, next, NULL, &pruned, error))
            return false;
    }
    return true;
}

/* Runs whenever the runner waits, so that compiling goes on while the GPU works. */
static bool tend_compilers(void *context, struct kt_error *error)
{
    struct tuner *tuner = context;
    struct kt_worker *workers = tuner->runner->workers + FIRST_COMPILER;
    struct kt_answer answer;
    show_progress(tuner);
    for (size_t job = 0; job < tuner->jobs; job++)
        if (kt_worker_collect(&workers[job], &answer) &&
            !take_compiled(tuner, tuner->compiling[job], &answer, error))
            return false;
    for (size_t job = 0; job < tuner->jobs; job++)
        if (!workers[job].busy && !feed(tuner, job, error))
            return false;
    return true;
}

static bool measure_next(struct tuner *tuner, struct kt_error *error)
{
    struct kt_binary *binary = &tuner->run.binary;
    struct kt_answer answer;
    *binary = tuner->ready.items[0];
    memmove(tuner->ready.items, tuner->ready.items + 1, --tuner->ready.count * sizeof *binary);
    /* All are compared with the first, so it is timed in full. */
    bool may_stop = !tuner->options->no_early_stop && isfinite(tuner->best_latency) &&
                    binary->configuration != tuner->tuning->first;
    tuner->run.timing.cutoff = may_stop ? KT_EARLY_STOP_FACTOR * tuner->best_latency : 0;
    if (!kt_runner_run(tuner->runner, &tuner->run, &answer, error))
        return false;
    bool is_best = answer.status == KT_STATUS_OK && answer.timing.median < tuner->best_latency;
    unlink(is_best ? tuner->best.path : binary->path);
    if (is_best) {
        tuner->best = *binary;
        tuner->best_latency = answer.timing.median;
    }
    return record(tuner, binary->configuration, &binary->resources, &answer, error);
}

static bool search(struct tuner *tuner, struct kt_error *error)
{
    const struct kt_tune_options *options = tuner->options;
    struct kt_runner *runner = tuner->runner;
    size_t total = options->max_trials ? KT_MIN(options->max_trials, tuner->tuning->allowed)
                                       : tuner->tuning->allowed;
    double start = tuner->last_end = kt_now();
    tuner->progress = kt_progress_begin(tuner->activity.text, total);
    runner->meanwhile = tend_compilers;
    runner->context = tuner;
    bool going =
        tend_compilers(tuner, error) && (!tuner->out || kt_runner_build_reference(runner, error));
    while (going && (going = tend_compilers(tuner, error)) && tuner->out && !is_out_of_time(tuner))
        going = tuner->ready.count ? measure_next(tuner, error) : kt_runner_wait(runner, error);
    runner->meanwhile = NULL;
    kt_workers_stop(runner->workers + FIRST_COMPILER, tuner->jobs);
    kt_progress_end(&tuner->progress);
    tuner->tuning->search_seconds = kt_now() - start;
    return going;
}

static bool resume(struct tuner *tuner, struct kt_error *error)
{
    struct kt_runner *runner = tuner->runner;
    struct kt_tuning *tuning = tuner->tuning;
    struct kt_answer answer;
    if (tuner->run.checks && !runner->spec.has_reference && !runner->spec.check_function.name)
        return kt_fail(error,
                       "%s has no \"reference\" to check configurations against; add one, or "
                       "pass --skip-check",
                       runner->spec.name);
    if ((tuner->options->output && !kt_result_may_write(tuner->options->output, error)) ||
        !kt_runner_ask(runner, KT_OWN_COMPILER, &(struct kt_job){.kind = KT_JOB_NAME_COMPILERS},
                       KT_SETUP_SECONDS, &answer, error) ||
        !kt_answer_check(&answer, "the compiler", error) ||
        !kt_journal_open(&tuner->journal, runner, &tuner->run, answer.compilers,
                         tuner->options->fresh, &tuning->trials, error))
        return false;
    memcpy(tuning->compilers, answer.compilers, sizeof tuning->compilers);
    tuning->key = tuner->journal.key;
    tuning->cached = tuning->trials.list.count;
    kt_array_each (trial, &tuning->trials.list) {
        kt_search_report(&tuner->search, trial->configuration, trial->latency);
        tuner->spent_seconds += trial->seconds;
        tuner->best_latency = fmin(tuner->best_latency, trial->latency);
    }
    return true;
}

static bool time_reference(struct tuner *tuner, struct kt_error *error)
{
    double *latency = &tuner->tuning->trials.reference_latency;
    struct kt_timing timing;
    if (*latency > 0 || !tuner->runner->spec.reference.entry)
        return true;
    return kt_runner_time_reference(tuner->runner, &tuner->options->timing, &timing, error) &&
           kt_journal_add_reference(&tuner->journal, *latency = timing.median, error);
}

static bool publish(struct tuner *tuner, struct kt_error *error)
{
    struct kt_runner *runner = tuner->runner;
    const struct kt_trial *best = kt_trials_best(&tuner->tuning->trials);
    if (!best)
        return kt_fail(error, "none of the %zu configurations that were tried works",
                       tuner->tuning->trials.list.count);
    if (!tuner->options->output)
        return time_reference(tuner, error);
    struct kt_job job;
    kt_runner_plan_compile(runner, best->configuration, "best", &job);
    bool is_at_hand = *tuner->best.path && tuner->best.configuration == best->configuration;
    return (is_at_hand || kt_runner_compile(runner, &job, &tuner->best, error)) &&
           kt_runner_build_reference(runner, error) && time_reference(tuner, error) &&
           kt_result_write(runner, tuner->options, tuner->tuning, &tuner->best, error);
}

static size_t count_cores(void)
{
    cpu_set_t cores;
    return sched_getaffinity(0, sizeof cores, &cores) == 0 ? (size_t)CPU_COUNT(&cores) : 1;
}

bool kt_tune(struct kt_runner *runner, const struct kt_tune_options *options,
             struct kt_tuning *tuning, struct kt_error *error)
{
    size_t jobs = options->jobs ? options->jobs : count_cores();
    struct tuner tuner = {
        .runner = runner,
        .options = options,
        .tuning = tuning,
        .run = {.kind = KT_JOB_RUN,
                .checks = !options->skip_check,
                .times = true,
                .timing = options->timing},
        .jobs = KT_MIN(jobs, KT_MAX_JOBS),
        .best_latency = INFINITY,
    };
    /* The cache's key has this; each trial gets its own. */
    tuner.run.timing.cutoff = options->no_early_stop ? 0 : KT_EARLY_STOP_FACTOR;
    *tuning = (struct kt_tuning){0};
    if (runner->is_result)
        return kt_fail(error, "%s is a result, and this needs a spec", runner->options.path);
    bool tuned = kt_search_begin(&tuner.search, &runner->spec, &runner->gpu, options->strategy,
                                 options->seed, error);
    tuner.search.restarts = options->max_trials || options->max_seconds > 0;
    tuning->allowed = tuner.search.order.count;
    tuning->first = tuner.search.first;
    tuned = tuned && (options->dry_run ? search(&tuner, error)
                                       : resume(&tuner, error) && search(&tuner, error) &&
                                             publish(&tuner, error));
    kt_journal_close(&tuner.journal);
    kt_search_free(&tuner.search);
    kt_array_free(&tuner.ready);
    return tuned;
}

void kt_tuning_free(struct kt_tuning *tuning)
{
    kt_trials_free(&tuning->trials);
}
