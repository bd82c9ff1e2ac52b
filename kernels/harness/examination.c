#include "kernels/harness/examination.h"

#include <math.h>
#include <string.h>

static bool has_outputs(const struct kt_spec *spec)
{
    for (size_t i = 0; i < spec->argument_count; i++)
        if (spec->arguments[i].is_output)
            return true;
    return false;
}

bool kt_examine_outputs(struct kt_runner *runner, uint32_t repeats, const char *saves_to,
                        struct kt_examination *examination, struct kt_error *error)
{
    const struct kt_spec *spec = &runner->spec;
    struct kt_job *job = &examination->job;
    *job = (struct kt_job){.kind = KT_JOB_RUN,
                           .repeats = repeats,
                           .checks = spec->has_reference || spec->check_function.name};
    snprintf(job->saves_to, sizeof job->saves_to, "%s", saves_to ? saves_to : "");
    if (!has_outputs(spec))
        return kt_fail(error, "%s names no \"outputs\", so there is nothing to check", spec->name);
    if (!job->checks && !repeats && !saves_to)
        return kt_fail(error, "%s has no \"reference\", so without repeats nothing is checked",
                       spec->name);
    return kt_runner_build_default(runner, &job->binary, error) &&
           kt_runner_run(runner, job, &examination->answer, error);
}

bool kt_examine_speed(struct kt_runner *runner, const struct kt_timing_options *options,
                      struct kt_examination *examination, struct kt_error *error)
{
    struct kt_job *job = &examination->job;
    *job = (struct kt_job){.kind = KT_JOB_RUN, .times = true, .timing = *options};
    return kt_runner_build_default(runner, &job->binary, error) &&
           kt_runner_run(runner, job, &examination->answer, error) &&
           (examination->answer.status != KT_STATUS_OK ||
            kt_runner_time_reference(runner, options, &examination->reference, error));
}

static void add_error(struct kt_table *table, double size)
{
    kt_table_add_real(table, size, size > 0 ? (int)fmin(fmax(2 - floor(log10(size)), 0), 40) : 0);
}

static void add_output(struct kt_table *table, const struct kt_spec_argument *output,
                       const struct kt_answer *answer, size_t index)
{
    const struct kt_comparison *comparison = &answer->outputs[index];
    const uint64_t counts[] = {comparison->mismatched, comparison->allowed, comparison->unwritten,
                               comparison->nans};
    bool wrong = answer->compared ? !comparison->passed : answer->rejected;
    kt_table_add_text(table, output->name);
    kt_table_add_text(table, wrong                                ? "wrong"
                             : answer->disagreeing_runs[index]    ? "unsteady"
                             : answer->compared || answer->judged ? "ok"
                                                                  : "unchecked");
    kt_table_add_count(table, (int64_t)output->shape.count);
    for (size_t i = 0; i < KT_COUNT(counts); i++)
        kt_table_add_count(table, answer->compared ? (int64_t)counts[i] : KT_UNKNOWN);
    kt_table_add_text(table, comparison->mismatched
                                 ? kt_shape_index_text(&output->shape, comparison->first_bad).text
                                 : NULL);
    add_error(table, answer->compared ? comparison->max_absolute : NAN);
    add_error(table, answer->compared ? comparison->max_relative : NAN);
    kt_table_add_count(table, answer->repeats);
    kt_table_add_count(table, answer->disagreeing_runs[index]);
}

bool kt_examination_outputs_table(const struct kt_runner *runner,
                                  const struct kt_examination *examination, struct kt_table *table,
                                  struct kt_error *error)
{
    static const struct kt_column columns[] = {{"output", "output"},
                                               {"verdict", "verdict"},
                                               {"elements", "elements"},
                                               {"mismatched", "differ"},
                                               {"allowed", "allowed"},
                                               {"unwritten", "unwritten"},
                                               {"nans", "NaN"},
                                               {"first_bad", "first"},
                                               {"max_abs_error", "max abs"},
                                               {"max_rel_error", "max rel"},
                                               {"repeats", "repeats"},
                                               {"disagreeing", "disagree"}};
    *table = (struct kt_table){.columns = columns, .column_count = KT_COUNT(columns)};
    for (size_t i = 0; i < runner->spec.argument_count; i++)
        if (runner->spec.arguments[i].is_output)
            add_output(table, &runner->spec.arguments[i], &examination->answer, i);
    return kt_table_check(table, error);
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

bool kt_examination_speed_table(const struct kt_runner *runner, struct kt_examination *examination,
                                struct kt_table *table, struct kt_error *error)
{
    static const char *const keys[] = {"role",      "kernel",        "backend",
                                       "l2",        "samples",       "launches_per_sample",
                                       "mean_ms",   "median_ms",     "min_ms",
                                       "max_ms",    "noise_percent", "tflops",
                                       "gbps",      "sm_mhz",        "lowest_sm_mhz",
                                       "throttled", "histogram"};
    const struct kt_spec *spec = &runner->spec;
    const struct kt_timing_options *options = &examination->job.timing;
    struct kt_plan plan;
    *table = (struct kt_table){.columns = examination->columns};
    for (size_t i = 0; i < KT_COUNT(keys); i++)
        examination->columns[table->column_count++] = (struct kt_column){keys[i], keys[i]};
    for (size_t i = 0; i < options->quantile_count; i++) {
        const char *key = examination->quantile_keys[i].text;
        examination->quantile_keys[i] = kt_text_label("p%g_ms", 100 * options->quantiles[i]);
        examination->columns[table->column_count++] = (struct kt_column){key, key};
    }
    if (!kt_plan_make(&plan, spec, &spec->kernel, examination->job.binary.configuration,
                      &runner->gpu, error))
        return false;
    kt_table_add_text(table, "kernel");
    kt_table_add_text(table, spec->kernel.entry);
    add_speed(table, &examination->answer.timing, options, &plan);
    if (spec->reference.entry) {
        kt_table_add_text(table, "reference");
        kt_table_add_text(table, spec->reference.entry);
        add_speed(table, &examination->reference, options, &plan);
    }
    return kt_table_check(table, error);
}
