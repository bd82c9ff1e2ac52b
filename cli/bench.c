#include "kernels/harness/bench.h"
#include "cli/harness_options.h"
#include "cli/print.h"

#include <math.h>

enum {
    BAR_WIDTH = 40
};

static struct kt_label show(double ms)
{
    return ms < 1 ? kt_text_label("%.2f us", ms * 1e3) : kt_text_label("%.4f ms", ms);
}

static void print_histogram(const struct kt_timing *timing)
{
    uint32_t tallest = 1;
    for (size_t i = 0; i < KT_TIMING_BINS; i++)
        tallest = KT_MAX(tallest, timing->bins[i]);
    size_t bins = timing->max > timing->min ? KT_TIMING_BINS : 1;
    for (size_t i = 0; i < bins; i++) {
        double from = timing->min + (timing->max - timing->min) * (double)i / KT_TIMING_BINS;
        printf("%12s %7u%s", show(from).text, timing->bins[i], timing->bins[i] ? " " : "");
        for (uint32_t drawn = 0; drawn * tallest < timing->bins[i] * BAR_WIDTH; drawn++)
            putchar('#');
        putchar('\n');
    }
}

static void print_for_people(const struct kt_runner *runner, const struct kt_bench *timed,
                             const struct kt_plan *plan)
{
    const struct kt_timing *timing = &timed->answer.timing;
    const struct kt_timing_options *options = &timed->job.timing;
    kt_harness_print_subject(runner, timed->job.binary.configuration);
    printf("\n%s sample%s", kt_text_count(timing->samples).text, kt_text_plural(timing->samples));
    if (timing->launches_per_sample > 1)
        printf(" of %u launches", timing->launches_per_sample);
    printf(" by %s, L2 %s\n\n", kt_backend_names[options->backend],
           options->hot ? "hot" : "flushed before each");
    printf("median     %s\nmean       %s\nmin        %s\nmax        %s\n",
           show(timing->median).text, show(timing->mean).text, show(timing->min).text,
           show(timing->max).text);
    for (size_t i = 0; i < options->quantile_count; i++)
        printf("p%-9g %s\n", 100 * options->quantiles[i], show(timing->quantiles[i]).text);
    if (!isnan(timing->noise))
        printf("noise      %.2f%%\n", 100 * timing->noise);
    if (!isnan(plan->flops))
        printf("compute    %.2f TFLOP/s\n", plan->flops / timing->median / 1e9);
    if (!isnan(plan->bytes))
        printf("memory     %.1f GB/s\n", plan->bytes / timing->median / 1e6);
    printf("SM clock   %.0f MHz (lowest %.0f, peak %.0f)\n", timing->clock_mhz,
           timing->lowest_clock_mhz, timing->peak_clock_mhz);
    if (timed->reference.samples)
        printf("reference  %s, %.2f times as long\n", show(timed->reference.median).text,
               timed->reference.median / timing->median);
    putchar('\n');
    print_histogram(timing);
}

static void warn(const struct kt_timing *timing, const struct kt_timing_options *options)
{
    if (kt_timing_throttled(timing))
        kt_say("throttled: the SM clock fell to %.0f MHz, %.0f%% of its peak; all samples are kept",
               timing->lowest_clock_mhz, 100 * timing->lowest_clock_mhz / timing->peak_clock_mhz);
    if (options->max_noise > 0 && !(timing->noise <= options->max_noise))
        kt_say("the noise stayed at %.2f%%, over the %g%% of --max-noise", 100 * timing->noise,
               100 * options->max_noise);
}

static bool print_result(const struct kt_runner *runner, struct kt_bench *timed,
                         enum kt_table_format format, struct kt_error *error)
{
    const struct kt_spec *spec = &runner->spec;
    uint32_t configuration = timed->job.binary.configuration;
    struct kt_plan plan;
    if (!kt_plan_make(&plan, spec, &spec->kernel, configuration, &runner->gpu, error))
        return false;
    if (format == KT_TABLE_ALIGNED) {
        print_for_people(runner, timed, &plan);
        return true;
    }
    struct kt_table table = {0};
    bool printed = kt_bench_table(runner, timed, &table, error);
    if (printed)
        printed = kt_command_print_table(&table, format, error);
    kt_table_free(&table);
    return printed;
}

static bool bench(struct kt_runner *runner, const struct kt_harness_request *request,
                  struct kt_error *error)
{
    struct kt_bench timed;
    if (!kt_bench_run(runner, &request->tune.timing, &timed, error))
        return false;
    if (!kt_answer_check(&timed.answer, runner->spec.kernel.entry, error))
        return false;
    bool printed = print_result(runner, &timed, request->format, error);
    warn(&timed.answer.timing, &request->tune.timing);
    return printed;
}

static int run(const struct kt_arguments *arguments, struct kt_error *error)
{
    struct kt_harness_request request;
    if (!kt_harness_read_request(arguments, &request, error))
        return KT_EXIT_USAGE;
    return kt_harness_run(&request, bench, error);
}

static const struct kt_option options[] = {
    KT_TIMING_OPTIONS,
    {"quantiles", 0, "LIST", "report these quantiles (default: 0.2,0.8)"},
    KT_HARNESS_OPTIONS,
    {0},
};

const struct kt_command kt_bench_command = {
    .name = "bench",
    .synopsis = "SPEC|DIR [OPTIONS]",
    .summary = "Time a kernel",
    .options = options,
    .min_operands = 1,
    .max_operands = 1,
    .run = run,
};
