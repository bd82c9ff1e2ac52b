#include "kernels/harness/examination.h"

#include "base/file.h"

#include <math.h>
#include <string.h>

static bool has_outputs(const struct kt_spec *spec)
{
    for (size_t i = 0; i < spec->argument_count; i++)
        if (spec->arguments[i].is_output)
            return true;
    return false;
}

/* Outputs that took the place of what they are checked against would pass from then on. */
static bool may_save(const struct kt_spec *spec, const char *directory, struct kt_error *error)
{
    const struct kt_spec_argument *end = spec->arguments + spec->argument_count;
    for (const struct kt_spec_argument *output = spec->arguments; output < end; output++) {
        char path[PATH_MAX];
        snprintf(path, sizeof path, "%s/%s.npy", directory, output->name);
        for (const struct kt_spec_argument *any = spec->arguments; any < end; any++)
            if (output->is_output &&
                ((any->file && kt_file_is_same(path, any->file)) ||
                 (any->expected_file && kt_file_is_same(path, any->expected_file))))
                return kt_fail(error, "%s reads %s; save the outputs in another directory",
                               spec->name, path);
    }
    return true;
}

static bool is_launched_alike(const struct kt_plan *a, const struct kt_plan *b)
{
    bool alike = a->shared == b->shared;
    for (size_t i = 0; i < 3; i++)
        alike = alike && a->grid[i] == b->grid[i] && a->block[i] == b->block[i] &&
                a->cluster[i] == b->cluster[i];
    return alike;
}

/* A reference that shares the kernel's entry follows -D too, and may then be the very same. */
static bool is_own_reference(const struct kt_runner *runner, uint32_t configuration)
{
    const struct kt_spec *spec = &runner->spec;
    const struct kt_spec_kernel *kernels[] = {&spec->kernel, &spec->reference};
    const uint32_t configurations[] = {configuration, spec->default_configuration};
    struct kt_buffer macros[2] = {0};
    struct kt_plan plans[2];
    struct kt_error ignored;
    bool same = kernels[1]->entry && strcmp(kernels[0]->entry, kernels[1]->entry) == 0 &&
                strcmp(kernels[0]->source, kernels[1]->source) == 0 &&
                kernels[0]->uses_nvcc == kernels[1]->uses_nvcc &&
                (kernels[0]->options == kernels[1]->options);
    for (size_t i = 0; same && i < 2; i++)
        same = kt_configuration_define(spec, kernels[i], configurations[i], &runner->gpu,
                                       &macros[i], &ignored) &&
               kt_plan_make(&plans[i], spec, kernels[i], configurations[i], &runner->gpu, &ignored);
    same = same && strcmp(kt_buffer_text(&macros[0]), kt_buffer_text(&macros[1])) == 0 &&
           is_launched_alike(&plans[0], &plans[1]);
    kt_buffer_free(&macros[0]);
    kt_buffer_free(&macros[1]);
    return same;
}

bool kt_examine_outputs(struct kt_runner *runner, uint32_t repeats, const char *saves_to,
                        struct kt_examination *examination, struct kt_error *error)
{
    const struct kt_spec *spec = &runner->spec;
    struct kt_job *job = &examination->job;
    uint32_t chosen =
        runner->is_result ? runner->stored.configuration : spec->default_configuration;
    examination->why_unchecked = spec->check_function.name ? NULL
                                 : !spec->has_reference    ? "the spec has no \"reference\""
                                 : is_own_reference(runner, chosen)
                                     ? "the reference is this very configuration, for want of "
                                       "other \"parameters\" of its own"
                                     : NULL;
    *job = (struct kt_job){
        .kind = KT_JOB_RUN, .repeats = repeats, .checks = !examination->why_unchecked};
    snprintf(job->saves_to, sizeof job->saves_to, "%s", saves_to ? saves_to : "");
    if (!has_outputs(spec))
        return kt_fail(error, "%s names no \"outputs\", so there is nothing to check", spec->name);
    if (!job->checks && !repeats && !saves_to)
        return kt_fail(error, "%s, so without repeats nothing is checked",
                       examination->why_unchecked);
    return (!saves_to || may_save(spec, saves_to, error)) &&
           kt_runner_build_default(runner, &job->binary, error) &&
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

bool kt_examination_speed_table(const struct kt_runner *runner, struct kt_examination *examination,
                                struct kt_table *table, struct kt_error *error)
{
    static const char *const keys[] = {
        "role",          "kernel",    "config",   "gpu",
        "backend",       "l2",        "samples",  "launches_per_sample",
        "mean_ms",       "median_ms", "min_ms",   "max_ms",
        "noise_percent", "tflops",    "gbps",     "sm_mhz",
        "lowest_sm_mhz", "throttled", "histogram"};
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
    struct kt_buffer words = {0};
    kt_configuration_describe(&spec->space, examination->job.binary.configuration, &words);
    add_subject(table, runner, "kernel", spec->kernel.entry, kt_buffer_text(&words));
    kt_buffer_free(&words);
    add_speed(table, &examination->answer.timing, options, &plan);
    if (spec->reference.entry) {
        add_subject(table, runner, "reference", spec->reference.entry, "");
        add_speed(table, &examination->reference, options, &plan);
    }
    return kt_table_check(table, error);
}
