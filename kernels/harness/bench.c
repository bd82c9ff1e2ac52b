#include "kernels/harness/bench.h"

bool kt_bench_run(struct kt_runner *runner, const struct kt_timing_options *options,
                  struct kt_bench *bench, struct kt_error *error)
{
    struct kt_job *job = &bench->job;
    *job = (struct kt_job){.kind = KT_JOB_RUN, .times = true, .timing = *options};
    if (!kt_runner_build_default(runner, &job->binary, error))
        return false;
    if (!kt_runner_run(runner, job, &bench->answer, error))
        return false;
    if (bench->answer.status != KT_STATUS_OK)
        return true;
    return kt_runner_time_reference(runner, options, &bench->reference, error);
}

static void add_subject(struct kt_table *table, const struct kt_runner *runner, const char *role,
                        const char *entry, const char *configuration)
{
    kt_table_add_text(table, role);
    kt_table_add_text(table, entry);
    kt_table_add_text(table, *configuration ? configuration : NULL);
    kt_table_add_text(table, runner->gpu.name);
}

static void add_speed(struct kt_table *table, const struct kt_timing *timing,
                      const struct kt_timing_options *options, const struct kt_plan *plan)
{
    const double times[] = {timing->mean, timing->median, timing->min, timing->max};
    struct kt_buffer bins = {0};
    kt_table_add_text(table, kt_backend_names[options->backend]);
    kt_table_add_text(table, options->hot ? "hot" : "flushed");
    kt_table_add_count(table, timing->samples);
    kt_table_add_count(table, timing->launches_per_sample);
    for (size_t i = 0; i < KT_COUNT(times); i++)
        kt_table_add_real(table, times[i], 6);
    kt_table_add_real(table, 100 * timing->noise, 2);
    kt_table_add_real(table, plan->flops / timing->median / 1e9, 3);
    kt_table_add_real(table, plan->bytes / timing->median / 1e6, 1);
    kt_table_add_real(table, timing->clock_mhz, 0);
    kt_table_add_real(table, timing->lowest_clock_mhz, 0);
    kt_table_add_count(table, kt_timing_throttled(timing));
    for (size_t i = 0; i < KT_TIMING_BINS; i++)
        kt_buffer_printf(&bins, "%s%u", i ? " " : "", timing->bins[i]);
    kt_table_add_text(table, kt_buffer_text(&bins));
    kt_buffer_free(&bins);
    for (size_t i = 0; i < options->quantile_count; i++)
        kt_table_add_real(table, timing->quantiles[i], 6);
}

/* The cells of add_subject and add_speed, in their order. */
static void set_columns(struct kt_bench *bench, struct kt_table *table)
{
    static const char *const keys[] = {
        "role",          "kernel",    "config",   "gpu",
        "backend",       "l2",        "samples",  "launches_per_sample",
        "mean_ms",       "median_ms", "min_ms",   "max_ms",
        "noise_percent", "tflops",    "gbps",     "sm_mhz",
        "lowest_sm_mhz", "throttled", "histogram"};
    const struct kt_timing_options *options = &bench->job.timing;
    *table = (struct kt_table){.columns = bench->columns};
    for (size_t i = 0; i < KT_COUNT(keys); i++)
        bench->columns[table->column_count++] = (struct kt_column){keys[i], keys[i]};
    for (size_t i = 0; i < options->quantile_count; i++) {
        bench->quantile_keys[i] = kt_text_label("p%g_ms", 100 * options->quantiles[i]);
        const char *key = bench->quantile_keys[i].text;
        bench->columns[table->column_count++] = (struct kt_column){key, key};
    }
}

bool kt_bench_table(const struct kt_runner *runner, struct kt_bench *bench, struct kt_table *table,
                    struct kt_error *error)
{
    const struct kt_spec *spec = &runner->spec;
    const struct kt_timing_options *options = &bench->job.timing;
    uint32_t configuration = bench->job.binary.configuration;
    set_columns(bench, table);
    struct kt_plan plan;
    if (!kt_plan_make(&plan, spec, &spec->kernel, configuration, &runner->gpu, error))
        return false;

    struct kt_buffer words = {0};
    kt_configuration_describe(&spec->space, configuration, &words);
    add_subject(table, runner, "kernel", spec->kernel.entry, kt_buffer_text(&words));
    kt_buffer_free(&words);
    add_speed(table, &bench->answer.timing, options, &plan);
    if (spec->reference.entry) {
        add_subject(table, runner, "reference", spec->reference.entry, "");
        add_speed(table, &bench->reference, options, &plan);
    }
    return kt_table_check(table, error);
}
