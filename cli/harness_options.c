#include "cli/harness_options.h"

#include "cli/print.h"
#include "kernels/spec/spelling.h"

#include <string.h>

static volatile sig_atomic_t interrupted;

static void note_signal(int number)
{
    interrupted = number;
}

static bool read_word(const struct kt_arguments *arguments, const char *name,
                      const char *const *words, size_t *index, struct kt_error *error)
{
    const char *word = kt_argument(arguments, name);
    return !word || kt_spelling_find(word, words, name, index, error);
}

static bool read_quantiles(const char *list, struct kt_timing_options *timing,
                           struct kt_error *error)
{
    char *end = NULL;
    timing->quantile_count = 0;
    for (const char *at = list; !end || *end; at = end + 1) {
        double share = strtod(at, &end);
        if (end == at || !strchr(",", *end) || !(share >= 0 && share <= 1) ||
            timing->quantile_count == KT_MAX_QUANTILES)
            return kt_fail(
                error, "--quantiles takes up to %d numbers from 0 to 1, such as 0.2,0.8, not '%s'",
                KT_MAX_QUANTILES, list);
        for (size_t i = 0; i < timing->quantile_count; i++)
            if (timing->quantiles[i] == share)
                return kt_fail(error, "--quantiles has %g twice", share);
        timing->quantiles[timing->quantile_count++] = share;
    }
    return true;
}

static bool read_timing(const struct kt_arguments *arguments, struct kt_timing_options *timing,
                        struct kt_error *error)
{
    const char *quantiles = kt_argument(arguments, "quantiles");
    size_t backend = 0;
    *timing = kt_timing_defaults;
    bool valid = read_word(arguments, "backend", kt_backend_names, &backend, error) &&
                 kt_argument_real(arguments, "warmup", &timing->warmup_ms, error) &&
                 kt_argument_real(arguments, "rep", &timing->rep_ms, error) &&
                 kt_argument_count(arguments, "warmup-count", 1, &timing->warmup_count, error) &&
                 kt_argument_count(arguments, "samples", 1, &timing->sample_count, error) &&
                 kt_argument_real(arguments, "max-noise", &timing->max_noise, error) &&
                 kt_argument_count(arguments, "flush-size", 1, &timing->flush_mib, error) &&
                 (!quantiles || read_quantiles(quantiles, timing, error));
    timing->backend = (enum kt_backend)backend;
    timing->max_noise /= 100;
    timing->hot = kt_argument(arguments, "hot");
    return valid && (timing->sample_count <= KT_MAX_SAMPLES ||
                     kt_fail(error, "--samples takes up to %d", KT_MAX_SAMPLES));
}

bool kt_harness_read_request(const struct kt_arguments *arguments,
                             struct kt_harness_request *request, struct kt_error *error)
{
    struct kt_tune_options *tune = &request->tune;
    size_t strategy = 0;
    uint32_t seed = 0;
    *request = (struct kt_harness_request){.arguments = arguments};
    bool valid = kt_argument_format(arguments, &request->format, error) &&
                 read_timing(arguments, &tune->timing, error) &&
                 read_word(arguments, "strategy", kt_strategy_names, &strategy, error) &&
                 kt_argument_count(arguments, "seed", 0, &seed, error) &&
                 kt_argument_count(arguments, "max-trials", 1, &tune->max_trials, error) &&
                 kt_argument_real(arguments, "max-seconds", &tune->max_seconds, error) &&
                 kt_argument_count(arguments, "jobs", 1, &tune->jobs, error);
    tune->strategy = (enum kt_strategy)strategy;
    tune->seed = seed;
    tune->skip_check = kt_argument(arguments, "skip-check");
    tune->no_early_stop = kt_argument(arguments, "no-early-stop");
    tune->fresh = kt_argument(arguments, "fresh");
    tune->dry_run = kt_argument(arguments, "dry-run");
    return valid;
}

void kt_harness_print_subject(const struct kt_runner *runner, uint32_t configuration)
{
    struct kt_buffer words = {0};
    kt_buffer_printf(&words, "%s%s", runner->spec.kernel.entry,
                     runner->spec.space.parameter_count ? " " : "");
    kt_configuration_describe(&runner->spec.space, configuration, &words);
    kt_buffer_printf(&words, " on %s", runner->gpu.name);
    kt_text_write(stdout, kt_buffer_text(&words));
    kt_buffer_free(&words);
}

void kt_harness_count_trials(const struct kt_trials *trials, struct kt_buffer *words)
{
    size_t counts[KT_STATUS_BROKEN + 1] = {0}, stopped = 0, start = words->size;
    kt_array_each (trial, &trials->list) {
        counts[trial->status]++;
        stopped += trial->stopped_early;
    }
    for (size_t i = 0; i < KT_COUNT(counts); i++) {
        if (counts[i])
            kt_buffer_printf(words, "%s%zu %s", words->size > start ? ", " : "", counts[i],
                             kt_status_names[i]);
        if (i == KT_STATUS_OK && stopped)
            kt_buffer_printf(words, " (%zu stopped early)", stopped);
    }
}

static bool dry_run(struct kt_runner *runner, const struct kt_harness_request *request,
                    struct kt_error *error)
{
    struct kt_tuning tuning;
    struct kt_table table = {0};
    struct kt_buffer counts = {0};
    if (!*runner->gpu.name)
        kt_say("no GPU: assuming %s with %d SMs", runner->target, runner->gpu.sm_count);
    bool done = kt_tune(runner, &request->tune, &tuning, error) &&
                kt_trials_table(&tuning.trials, &runner->spec.space, &table, error);
    if (done) {
        /* Nothing was timed. */
        static const char *const timed[] = {"latency_ms", "relative", "noise_percent", "samples",
                                            NULL};
        for (size_t i = 0; i < table.column_count; i++)
            if (kt_spelling_find(table.columns[i].key, timed, "", NULL, &(struct kt_error){""}))
                tuning.trials.columns[i].heading = NULL;
        kt_table_print(&table, request->format, stdout);
        kt_harness_count_trials(&tuning.trials, &counts);
        kt_say("the restrictions allow %zu of %u combinations: %s", tuning.allowed,
               runner->spec.space.combinations, kt_buffer_text(&counts));
        const struct kt_trial *first = tuning.trials.list.items;
        done = first->status == KT_STATUS_COMPILED ||
               kt_fail(error, "no configuration can run: %s", first->reason);
    }
    kt_buffer_free(&counts);
    kt_table_free(&table);
    kt_tuning_free(&tuning);
    return done;
}

int kt_harness_run(const struct kt_harness_request *request, kt_harness_action *action,
                   struct kt_error *error)
{
    const struct kt_arguments *arguments = request->arguments;
    const char *settings[arguments->options.count + 1];
    size_t count = 0;
    kt_array_each (given, &arguments->options)
        if (given->option->letter == 'D')
            settings[count++] = given->value;
    settings[count] = NULL;
    struct kt_run_options options = {.path = arguments->operands.items[0],
                                     .settings = settings,
                                     .timeout = KT_DEFAULT_TIMEOUT,
                                     .gpu_optional = request->tune.dry_run,
                                     .interrupted = &interrupted};
    if (!kt_argument_real(arguments, "timeout", &options.timeout, error))
        return KT_EXIT_USAGE;
    /* The first signal lets the workers be ended and their files removed. */
    struct sigaction once = {.sa_handler = note_signal, .sa_flags = SA_RESETHAND | SA_RESTART};
    sigaction(SIGINT, &once, NULL);
    sigaction(SIGTERM, &once, NULL);
    struct kt_runner *runner = kt_runner_open(&options, error);
    bool done = runner && (request->tune.dry_run ? dry_run : action)(runner, request, error);
    kt_runner_close(runner);
    return done ? KT_EXIT_OK : interrupted ? 128 + interrupted : KT_EXIT_FAILURE;
}
