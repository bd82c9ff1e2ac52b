/* Each side becomes series: for every kernel one of its launches' durations, and one for each of
 * its ranges, with a sample from every launch. Kernels are paired (see partner_of), and then their
 * series by name. A pair is judged by its medians, against the spread of the samples on both sides.
 */
#include "analyze/ranges/diff.h"

#include "analyze/ranges/stats.h"
#include "analyze/walk.h"
#include "model/pattern.h"

#include <math.h>
#include <string.h>

#define LAUNCH_NAME "(launch)"

enum measure {
    CYCLES,
    NS,
    COUNT,
    CYCLES_EACH,
    NS_EACH,
    MEASURES
};

enum {
    /* With fewer launches their whole range is the noise, and from here on their middle half. */
    LAUNCHES_FOR_QUARTILES = 5
};

/* One launch's figures; NaN where unknown. */
struct sample {
    double values[MEASURES];
};

/* A range of a kernel, or its launches themselves, over the launches that ran it. */
struct series {
    uint32_t kernel, label; /* KT_NONE for the launches */
    bool is_partial;        /* some of its instances were lost, or could not be timed */
    bool is_paired;
    KT_ARRAY(struct sample) samples;
};

struct side {
    const struct kt_trace *trace;
    bool *chosen;
    KT_ARRAY(struct series) series;
    struct kt_map index;
    KT_ARRAY(double) scratch; /* has room for any series */
};

static uint64_t key_of(const struct kt_trace *trace, uint32_t kernel, uint32_t label)
{
    if (label == KT_NONE)
        return kernel;
    return kt_hash_text(trace->sites.items[label].name, (uint64_t)kernel << 32);
}

/* `label` is a site of `trace`, which may be the other side's. */
static struct series *find_series(const struct side *side, uint32_t kernel,
                                  const struct kt_trace *trace, uint32_t label)
{
    if (kernel == KT_NONE)
        return NULL;
    uint32_t at = kt_map_get(&side->index, key_of(trace, kernel, label));
    return at == KT_NONE ? NULL : &side->series.items[at];
}

static bool add_sample(struct side *side, uint32_t kernel, uint32_t label, struct sample sample,
                       bool is_partial)
{
    uint64_t key = key_of(side->trace, kernel, label);
    size_t at = kt_map_get(&side->index, key);
    if (at >= side->series.count) {
        at = side->series.count;
        if (!kt_array_push(&side->series, (struct series){.kernel = kernel, .label = label}))
            return false;
        if (!kt_map_set(&side->index, key, (uint32_t)at))
            return false;
    }
    struct series *series = &side->series.items[at];
    series->is_partial |= is_partial;
    return kt_array_push(&series->samples, sample);
}

/* `stats` are those of this launch alone. */
static bool add_ranges(struct side *side, const struct kt_launch *launch,
                       const struct kt_stats *stats)
{
    kt_array_each (row, &stats->rows) {
        const struct kt_site *site = &side->trace->sites.items[row->site];
        if (site->kind != KT_SITE_RANGE)
            continue;
        double cycles = launch->unit == KT_TICKS_NS ? NAN : (double)row->ticks.total;
        double ns = launch->unit == KT_TICKS_CYCLES_ONLY ? NAN : row->exact_ns;
        double count = (double)row->ticks.count;
        struct sample sample = {{cycles, ns, count, cycles / count, ns / count}};
        bool is_partial = row->unmeasured || launch->lost_events || launch->missing_warps;
        if (!add_sample(side, launch->kernel, site->label, sample, is_partial))
            return false;
    }
    return true;
}

static bool add_launch(void *self, const struct kt_loaded_launch *loaded)
{
    struct side *side = self;
    const struct kt_launch *launch = loaded->launch;
    double ns = launch->unit == KT_TICKS_CYCLES_ONLY ? NAN : (double)launch->duration_ns;
    struct sample whole = {{[CYCLES] = NAN, [NS] = ns}};
    if (!add_sample(side, launch->kernel, KT_NONE, whole, false))
        return false;
    struct kt_stats stats = {.options.chosen = side->chosen};
    bool added = kt_stats_add(&stats, loaded);
    if (added)
        added = add_ranges(side, launch, &stats);
    kt_stats_free(&stats);
    return added;
}

static bool load_side(struct side *side, const char *names, struct kt_error *error)
{
    side->chosen = kt_pattern_sites(side->trace, names, error);
    if (!side->chosen)
        return false;
    if (!kt_array_reserve(&side->scratch, side->trace->launches.count + 1))
        return kt_fail_memory(error);
    return kt_walk_launches(side->trace, add_launch, side, error);
}

static void free_side(struct side *side)
{
    kt_array_each (series, &side->series)
        kt_array_free(&series->samples);
    kt_array_free(&side->series);
    kt_array_free(&side->scratch);
    kt_map_free(&side->index);
    free(side->chosen);
}

struct summary {
    double median, spread; /* the spread of a single launch is NaN */
};

static int compare_reals(const void *a, const void *b)
{
    return KT_COMPARE(*(const double *)a, *(const double *)b);
}

static struct summary summarise(struct side *side, const struct series *series,
                                enum measure measure)
{
    double *values = side->scratch.items;
    size_t count = 0;
    for (size_t i = 0; series && i < series->samples.count && count < side->scratch.capacity; i++)
        if (isfinite(series->samples.items[i].values[measure]))
            values[count++] = series->samples.items[i].values[measure];
    if (!count)
        return (struct summary){NAN, NAN};
    qsort(values, count, sizeof *values, compare_reals);
    size_t outer = count < LAUNCHES_FOR_QUARTILES ? 0 : (count - 1) / 4;
    double median = (values[(count - 1) / 2] + values[count / 2]) / 2;
    double spread = count > 1 ? values[count - 1 - outer] - values[outer] : NAN;
    return (struct summary){median, spread};
}

/* One kernel, as each side knows it. */
struct pair {
    struct side *before, *after;
    uint32_t old_kernel, new_kernel; /* either may be KT_NONE */
    const char *name;
    struct kt_diff *diff;
};

static bool is_all_sampled_with(const struct kt_trace *trace, const char *sampling)
{
    kt_array_each (process, &trace->processes)
        if (strcmp(process->sampling, sampling) != 0)
            return false;
    return true;
}

static bool are_sampled_alike(const struct kt_trace *before, const struct kt_trace *after)
{
    const char *first = before->processes.count ? before->processes.items[0].sampling : "";
    return is_all_sampled_with(before, first) && is_all_sampled_with(after, first);
}

/* Totals of a launch compare only if both hold the same part of it. */
static bool totals_compare(const struct pair *pair, const struct series *old,
                           const struct series *new)
{
    if (!old || !new)
        return true;
    if (old->is_partial || new->is_partial)
        return false;
    return are_sampled_alike(pair->before->trace, pair->after->trace);
}

static bool both_know(const struct pair *pair, const struct series *old, const struct series *new,
                      enum measure measure)
{
    return (!old || isfinite(summarise(pair->before, old, measure).median)) &&
           (!new || isfinite(summarise(pair->after, new, measure).median));
}

/* A side with a single launch is taken to be as noisy as the other. NaN if both have only one. */
static double noise_between(struct summary before, struct summary after)
{
    if (isnan(before.spread))
        return 2 * after.spread;
    if (isnan(after.spread))
        return 2 * before.spread;
    return before.spread + after.spread;
}

static double timer_step(const struct kt_trace *trace)
{
    return trace->devices.count ? fmax(0, (double)trace->devices.items[0].timer_step_ns) : 0;
}

/* `least_noise` is what the measurement itself cannot resolve. */
static void judge(struct kt_diff_row *row, struct summary before, struct summary after,
                  double least_noise)
{
    double change = after.median - before.median;
    double noise = noise_between(before, after);
    if (noise < least_noise)
        noise = least_noise;
    row->before = before.median;
    row->after = after.median;
    row->change_percent = change == 0 ? 0 : 100 * change / before.median;
    row->noise_percent = isnan(change) ? NAN : kt_percent(noise, before.median);
    if (isnan(change))
        row->verdict = KT_VERDICT_UNKNOWN;
    else if (fabs(change) <= fmax(noise, least_noise))
        row->verdict = KT_VERDICT_SAME;
    else if (isnan(noise))
        row->verdict = KT_VERDICT_UNSURE;
    else
        row->verdict = change > 0 ? KT_VERDICT_SLOWER : KT_VERDICT_FASTER;
}

static enum measure choose_measure(const struct pair *pair, const struct series *old,
                                   const struct series *new, bool is_launch)
{
    bool has_cycles = both_know(pair, old, new, CYCLES);
    if (is_launch || totals_compare(pair, old, new))
        return has_cycles ? CYCLES : NS;
    return has_cycles ? CYCLES_EACH : NS_EACH;
}

/* The launches of a kernel, or the instances of a range in one launch. `series` may be NULL. */
static double count_of(struct side *side, const struct series *series)
{
    if (series && series->label == KT_NONE)
        return (double)series->samples.count;
    return summarise(side, series, COUNT).median;
}

/* Either series may be NULL, but not both. */
static bool compare_series(const struct pair *pair, const struct series *old, struct series *new)
{
    static const char *const units[] = {[CYCLES] = "cycles/launch",
                                        [NS] = "ns/launch",
                                        [CYCLES_EACH] = "cycles/range",
                                        [NS_EACH] = "ns/range"};
    const struct kt_trace *before = pair->before->trace, *after = pair->after->trace;
    const struct kt_trace *owner = old ? before : after;
    uint32_t label = old ? old->label : new->label;
    bool is_launch = label == KT_NONE;
    enum measure measure = choose_measure(pair, old, new, is_launch);
    struct kt_diff_row row = {
        .kernel = pair->name,
        .name = is_launch ? LAUNCH_NAME : owner->sites.items[label].name,
        .kind = is_launch ? KT_DIFF_LAUNCH : KT_DIFF_RANGE,
        .unit = units[measure],
    };
    row.count_before = count_of(pair->before, old);
    row.count_after = count_of(pair->after, new);
    double least_noise = is_launch ? timer_step(before) + timer_step(after) : 0;
    judge(&row, summarise(pair->before, old, measure), summarise(pair->after, new, measure),
          least_noise);
    if (!old || !new)
        row.verdict = old ? KT_VERDICT_REMOVED : KT_VERDICT_ADDED;
    if (new)
        new->is_paired = true;
    return kt_array_push(&pair->diff->rows, row);
}

static bool compare_resource(const struct pair *pair, const char *name, const char *unit,
                             int64_t before, int64_t after)
{
    if (before < 0 && after < 0)
        return true;
    struct kt_diff_row row = {.kernel = pair->name,
                              .name = name,
                              .kind = KT_DIFF_RESOURCE,
                              .unit = unit,
                              .count_before = NAN,
                              .count_after = NAN};
    judge(&row, (struct summary){before < 0 ? NAN : (double)before, NAN},
          (struct summary){after < 0 ? NAN : (double)after, NAN}, 0);
    if (row.verdict == KT_VERDICT_UNSURE)
        row.verdict = KT_VERDICT_CHANGED;
    return kt_array_push(&pair->diff->rows, row);
}

static const struct kt_launch *last_launch(const struct kt_trace *trace, uint32_t kernel)
{
    const struct kt_launch *launch = &trace->launches.items[trace->launches.count - 1];
    while (launch->kernel != kernel)
        launch--;
    return launch;
}

static int64_t size_of(const uint32_t shape[3])
{
    return shape[0] ? (int64_t)((uint64_t)shape[0] * shape[1] * shape[2]) : KT_UNKNOWN;
}

static bool compare_resources(const struct pair *pair)
{
    const struct kt_trace *before = pair->before->trace, *after = pair->after->trace;
    const struct kt_resources *a = &before->kernels.items[pair->old_kernel].resources;
    const struct kt_resources *b = &after->kernels.items[pair->new_kernel].resources;
    const struct kt_launch *old = last_launch(before, pair->old_kernel);
    const struct kt_launch *new = last_launch(after, pair->new_kernel);
    const struct {
        const char *name, *unit;
        int64_t before, after;
    } figures[] = {
        {"registers", "registers", a->registers, b->registers},
        {"barriers", "barriers", a->barriers, b->barriers},
        {"smem", "bytes", a->static_shared, b->static_shared},
        {"dynamic_smem", "bytes", old->dynamic_shared, new->dynamic_shared},
        {"local", "bytes", a->local, b->local},
        {"spill_stores", "bytes", a->spill_stores, b->spill_stores},
        {"spill_loads", "bytes", a->spill_loads, b->spill_loads},
        {"grid", "blocks", size_of(old->grid), size_of(new->grid)},
        {"block", "threads", size_of(old->block), size_of(new->block)},
    };
    for (size_t i = 0; i < KT_COUNT(figures); i++)
        if (!compare_resource(pair, figures[i].name, figures[i].unit, figures[i].before,
                              figures[i].after))
            return false;
    return true;
}

/* How far a row moved; a missing side counts as nothing. */
static double movement(const struct kt_diff_row *row)
{
    return fabs(fmax(row->after, 0) - fmax(row->before, 0));
}

static int compare_rows(const void *left, const void *right)
{
    const struct kt_diff_row *a = left, *b = right;
    if (a->kind != b->kind)
        return KT_COMPARE(a->kind, b->kind);
    if (movement(a) != movement(b))
        return KT_COMPARE(movement(b), movement(a));
    return strcmp(a->name, b->name);
}

static bool compare_kernel(const struct pair *pair)
{
    size_t first = pair->diff->rows.count;
    kt_array_each (old, &pair->before->series) {
        if (old->kernel != pair->old_kernel)
            continue;
        struct series *new =
            find_series(pair->after, pair->new_kernel, pair->before->trace, old->label);
        if (!compare_series(pair, old, new))
            return false;
    }
    kt_array_each (new, &pair->after->series) {
        if (new->kernel != pair->new_kernel || new->is_paired)
            continue;
        if (!compare_series(pair, NULL, new))
            return false;
    }
    qsort(pair->diff->rows.items + first, pair->diff->rows.count - first,
          sizeof(struct kt_diff_row), compare_rows);
    if (pair->old_kernel == KT_NONE || pair->new_kernel == KT_NONE)
        return true;
    return compare_resources(pair);
}

/* The launched kernel with this symbol, or name, that has no partner yet; KT_NONE if none. */
static uint32_t find_kernel(const struct side *side, const struct kt_kernel *wanted, bool by_symbol)
{
    kt_array_each (series, &side->series) {
        const struct kt_kernel *kernel = &side->trace->kernels.items[series->kernel];
        if (series->label != KT_NONE || series->is_paired)
            continue;
        int order =
            by_symbol ? strcmp(kernel->symbol, wanted->symbol) : strcmp(kernel->name, wanted->name);
        if (order == 0)
            return series->kernel;
    }
    return KT_NONE;
}

static bool has_one_kernel(const struct side *side)
{
    kt_array_each (series, &side->series)
        if (series->kernel != side->series.items[0].kernel)
            return false;
    return side->series.count;
}

/* By symbol; else by name, since parameters change; else the only kernel of each. */
static uint32_t partner_of(const struct side *before, const struct side *after, uint32_t kernel)
{
    const struct kt_kernel *wanted = &before->trace->kernels.items[kernel];
    uint32_t partner = find_kernel(after, wanted, true);
    if (partner != KT_NONE)
        return partner;
    if (has_one_kernel(before) && has_one_kernel(after))
        return after->series.items[0].kernel;
    partner = find_kernel(after, wanted, false);
    bool is_promised = partner != KT_NONE &&
                       find_kernel(before, &after->trace->kernels.items[partner], true) != KT_NONE;
    return is_promised ? KT_NONE : partner;
}

static bool compare_sides(struct kt_diff *diff, struct side *before, struct side *after)
{
    kt_array_each (old, &before->series) {
        if (old->label != KT_NONE)
            continue;
        const char *name = before->trace->kernels.items[old->kernel].name;
        uint32_t partner = partner_of(before, after, old->kernel);
        if (!compare_kernel(&(struct pair){before, after, old->kernel, partner, name, diff}))
            return false;
    }
    kt_array_each (new, &after->series) {
        if (new->label != KT_NONE || new->is_paired)
            continue;
        const char *name = after->trace->kernels.items[new->kernel].name;
        if (!compare_kernel(&(struct pair){before, after, KT_NONE, new->kernel, name, diff}))
            return false;
    }
    return true;
}

static void drop_launch_rows(struct kt_diff *diff)
{
    size_t kept = 0;
    kt_array_each (row, &diff->rows)
        if (row->kind != KT_DIFF_LAUNCH)
            diff->rows.items[kept++] = *row;
    diff->rows.count = kept;
}

static bool build(struct kt_diff *diff, struct side *before, struct side *after, const char *names,
                  struct kt_error *error)
{
    bool with_launches = true;
    if (names && !kt_pattern_match(names, LAUNCH_NAME, &with_launches, error))
        return false;
    if (!load_side(before, names, error))
        return false;
    if (!load_side(after, names, error))
        return false;
    if (!compare_sides(diff, before, after))
        return kt_fail_memory(error);
    if (!with_launches)
        drop_launch_rows(diff);
    return true;
}

bool kt_diff_build(struct kt_diff *diff, const struct kt_trace *before,
                   const struct kt_trace *after, const char *names, struct kt_error *error)
{
    struct side old = {.trace = before}, new = {.trace = after};
    bool built = build(diff, &old, &new, names, error);
    free_side(&old);
    free_side(&new);
    return built;
}

bool kt_diff_row_regressed(const struct kt_diff_row *row, double percent)
{
    return (row->verdict == KT_VERDICT_SLOWER || row->verdict == KT_VERDICT_UNSURE) &&
           row->change_percent > percent;
}

static const struct kt_column columns[] = {
    {"kernel", "kernel"},
    {"name", "name"},
    {"kind", NULL},
    {"before", "before"},
    {"after", "after"},
    {"unit", "unit"},
    {"change_percent", "change%"},
    {"noise_percent", "noise%"},
    {"verdict", "verdict"},
    {"count_before", NULL},
    {"count_after", NULL},
};

bool kt_diff_table(const struct kt_diff *diff, bool brief, struct kt_table *table,
                   struct kt_error *error)
{
    static const char *const kinds[] = {"launch", "range", "resource"};
    static const char *const verdicts[] = {"same",    "slower", "faster",  "unsure",
                                           "changed", "added",  "removed", NULL};
    *table = (struct kt_table){.columns = columns, .column_count = KT_COUNT(columns)};
    kt_array_each (row, &diff->rows) {
        if (brief && row->kind == KT_DIFF_RESOURCE && row->verdict != KT_VERDICT_CHANGED)
            continue;
        kt_table_add_text(table, row->kernel);
        kt_table_add_text(table, row->name);
        kt_table_add_text(table, kinds[row->kind]);
        kt_table_add_rounded(table, row->before);
        kt_table_add_rounded(table, row->after);
        kt_table_add_text(table, row->unit);
        /* A fall too small to show would read as -0.0. */
        kt_table_add_real(table, fabs(row->change_percent) < 0.05 ? 0 : row->change_percent, 1);
        kt_table_add_real(table, row->noise_percent, 1);
        kt_table_add_text(table, verdicts[row->verdict]);
        kt_table_add_rounded(table, row->count_before);
        kt_table_add_rounded(table, row->count_after);
    }
    return kt_table_check(table, error);
}

void kt_diff_free(struct kt_diff *diff)
{
    kt_array_free(&diff->rows);
}
