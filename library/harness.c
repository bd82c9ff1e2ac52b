/* ktrace_check, ktrace_bench and ktrace_tune. */
#pragma GCC visibility push(default)
#include "capture/include/ktrace_harness.h"
#pragma GCC visibility pop

#include "kernels/harness/examination.h"
#include "kernels/spec/spelling.h"
#include "kernels/tuner/tuner.h"
#include "library/sized.h"

#include <locale.h>
#include <math.h>
#include <string.h>

enum outcome {
    FAILED = -1,
    GOOD,
    BAD_KERNEL
};

struct call {
    struct ktrace_harness_options options;
    struct ktrace_harness_result result;
    struct kt_runner *runner;
    struct kt_error error;
};

static bool choose_timing(struct call *call, struct kt_timing_options *timing)
{
    const struct ktrace_harness_options *options = &call->options;
    size_t backend = 0;
    if (options->backend &&
        !kt_spelling_find(options->backend, kt_backend_names, "backend", &backend, &call->error))
        return false;
    *timing = kt_timing_defaults;
    timing->backend = (enum kt_backend)backend;
    timing->warmup_ms = options->warmup_ms > 0 ? options->warmup_ms : timing->warmup_ms;
    timing->rep_ms = options->rep_ms > 0 ? options->rep_ms : timing->rep_ms;
    timing->warmup_count = options->warmup_count;
    timing->sample_count = options->sample_count;
    timing->max_noise = options->max_noise_percent / 100;
    timing->flush_mib = options->flush_mib ? options->flush_mib : timing->flush_mib;
    timing->hot = options->hot;
    return options->sample_count <= KT_MAX_SAMPLES ||
           kt_fail(&call->error, "sample_count may be up to %d", KT_MAX_SAMPLES);
}

static void describe(struct call *call, uint32_t configuration)
{
    struct kt_buffer words = {0};
    kt_configuration_describe(&call->runner->spec.space, configuration, &words);
    snprintf(call->result.configuration, sizeof call->result.configuration, "%s",
             kt_buffer_text(&words));
    kt_buffer_free(&words);
}

static enum outcome conclude(struct call *call, const struct kt_examination *examination)
{
    describe(call, examination->job.binary.configuration);
    if (kt_answer_check(&examination->answer, call->runner->spec.kernel.entry, &call->error))
        return GOOD;
    return examination->answer.status == KT_STATUS_CANNOT_LAUNCH ? FAILED : BAD_KERNEL;
}

static enum outcome check(struct call *call)
{
    struct kt_examination examination;
    struct ktrace_harness_result *result = &call->result;
    uint32_t repeats = call->options.repeats ? call->options.repeats : KT_DEFAULT_REPEATS;
    if (!kt_examine_outputs(call->runner, repeats, call->options.output, &examination,
                            &call->error))
        return FAILED;
    for (size_t i = 0; i < call->runner->spec.argument_count; i++) {
        const struct kt_comparison *output = &examination.answer.outputs[i];
        result->mismatched += output->mismatched;
        result->max_absolute_error = fmax(result->max_absolute_error, output->max_absolute);
        result->max_relative_error = fmax(result->max_relative_error, output->max_relative);
    }
    return conclude(call, &examination);
}

static enum outcome bench(struct call *call)
{
    struct kt_timing_options options;
    struct kt_examination examination;
    const struct kt_timing *timing = &examination.answer.timing;
    if (!choose_timing(call, &options) ||
        !kt_examine_speed(call->runner, &options, &examination, &call->error))
        return FAILED;
    if (examination.answer.status == KT_STATUS_OK) {
        call->result.samples = timing->samples;
        call->result.median_ms = timing->median;
        call->result.mean_ms = timing->mean;
        call->result.min_ms = timing->min;
        call->result.max_ms = timing->max;
        call->result.noise_percent = 100 * timing->noise;
        call->result.sm_mhz = timing->clock_mhz;
        call->result.throttled = kt_timing_throttled(timing);
        call->result.reference_ms =
            examination.reference.samples ? examination.reference.median : NAN;
    }
    return conclude(call, &examination);
}

static enum outcome tune(struct call *call)
{
    const struct ktrace_harness_options *given = &call->options;
    struct kt_tune_options options = {.seed = given->seed,
                                      .max_trials = given->max_trials,
                                      .max_seconds = given->max_seconds,
                                      .jobs = given->jobs,
                                      .skip_check = given->skip_check,
                                      .no_early_stop = given->no_early_stop,
                                      .fresh = given->fresh,
                                      .output = given->output};
    struct kt_tuning tuning;
    size_t strategy = 0;
    if (!choose_timing(call, &options.timing) ||
        (given->strategy && !kt_spelling_find(given->strategy, kt_strategy_names, "strategy",
                                              &strategy, &call->error)))
        return FAILED;
    options.strategy = (enum kt_strategy)strategy;
    bool tuned = kt_tune(call->runner, &options, &tuning, &call->error);
    const struct kt_trial *best = kt_trials_best(&tuning.trials);
    call->result.trials = (uint32_t)tuning.trials.list.count;
    call->result.measured_trials = (uint32_t)(tuning.trials.list.count - tuning.cached);
    if (tuned) {
        describe(call, best->configuration);
        call->result.median_ms = best->latency;
        call->result.noise_percent = 100 * best->noise;
        call->result.throttled = best->throttled;
        call->result.samples = (uint32_t)KT_MAX(best->samples, 0);
        call->result.reference_ms =
            tuning.trials.reference_latency > 0 ? tuning.trials.reference_latency : NAN;
    }
    kt_tuning_free(&tuning);
    return tuned ? GOOD : FAILED;
}

static int perform(enum outcome (*action)(struct call *), const char *path,
                   const struct ktrace_harness_options *options,
                   struct ktrace_harness_result *result)
{
    struct call call = {
        .result = {
            .median_ms = NAN, .mean_ms = NAN, .min_ms = NAN, .max_ms = NAN, .reference_ms = NAN}};
    enum outcome outcome = FAILED;
    /* Specs and results have decimal points, whatever the caller's language. */
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0), callers = uselocale(plain);
    if (kt_sized_copy(&call.options, sizeof call.options, options, &call.error) &&
        (path || kt_fail(&call.error, "the path is NULL"))) {
        double timeout = call.options.timeout_seconds;
        struct kt_run_options run = {.path = path,
                                     .settings = call.options.settings,
                                     .timeout = timeout > 0 ? timeout : KT_DEFAULT_TIMEOUT};
        if ((call.runner = kt_runner_open(&run, &call.error)))
            outcome = action(&call);
    }
    kt_runner_close(call.runner);
    uselocale(callers);
    if (plain)
        freelocale(plain);
    if (outcome != GOOD)
        memcpy(call.result.message, call.error.message, sizeof call.result.message);
    if (result) {
        call.result.size = result->size;
        memcpy(result, &call.result, KT_MIN(result->size, sizeof call.result));
    }
    return outcome;
}

int ktrace_check(const char *path, const struct ktrace_harness_options *options,
                 struct ktrace_harness_result *result)
{
    return perform(check, path, options, result);
}

int ktrace_bench(const char *path, const struct ktrace_harness_options *options,
                 struct ktrace_harness_result *result)
{
    return perform(bench, path, options, result);
}

int ktrace_tune(const char *path, const struct ktrace_harness_options *options,
                struct ktrace_harness_result *result)
{
    return perform(tune, path, options, result);
}
