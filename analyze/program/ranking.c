/* A kernel's time is the sum of its runs on the timeline, so kernels that overlap each count in
 * full.
 *
 * A run has warps if a recorded launch of its kernel lies in it. Both lists are sorted by kernel
 * and time, and walked together. Release 1's runs have only names; those go by name, and the launch
 * that is found in a run then also says which kernel it was. */
#include "analyze/program/ranking.h"

#include "analyze/figures.h"
#include "base/demangle.h"
#include "model/pattern.h"

#include <math.h>
#include <string.h>

#define NOT_RECORDED "it has probes, but the options left out all its launches"
#define ALL_DROPPED "all its launches were dropped"
#define NOT_TOLD "the trace does not say why"
#define AMBIGUOUS "several kernels have this name, and which of them ran is unknown"

enum {
    MANY_KERNELS = 10,
    /* The timeline is placed to within a few microseconds, which a short kernel may not last. */
    PLACEMENT_SLACK_NS = 5000
};

/* A run or a launch, as the pairing sees it. */
struct stretch {
    uint64_t key; /* of its kernel and its GPU */
    int64_t start_ns, end_ns;
    uint32_t index; /* a run's in the ranking; a launch's kernel */
    bool is_counted;
};

typedef KT_ARRAY(struct stretch) stretches;

struct builder {
    struct kt_ranking *ranking;
    const struct kt_trace *trace;
    const kt_launches *launches; /* before any filter */
    bool *goes_by_name;          /* of each process: no run of it knows its kernel */
    uint64_t *name_keys;         /* of each kernel: the hash of its name as runs spell it */
    struct kt_map row_by_name;   /* SEVERAL where kernels share the name */
    stretches runs, recorded;
};

#define SEVERAL (KT_NONE - 1)

static struct kt_ranked_kernel row_of_kernel(const struct kt_kernel *kernel)
{
    struct kt_ranked_kernel row = {
        .name = kernel->name,
        .symbol = kernel->symbol,
        .traced = kernel->traced,
        .reason = kernel->reason,
        .dropped = kernel->dropped_busy + kernel->dropped_large + kernel->dropped_unreached,
        .gpu_ns = NAN,
        .overhead_percent = NAN,
        .last_launch = KT_NONE,
    };
    const struct kt_overhead *overhead = &kernel->overhead;
    if (overhead->original_ns > 0 && overhead->probed_ns > 0)
        row.overhead_percent = kt_percent((double)(overhead->probed_ns - overhead->original_ns),
                                          (double)overhead->original_ns);
    return row;
}

static bool add_kernels(struct builder *builder)
{
    const struct kt_trace *trace = builder->trace;
    struct kt_ranking *ranking = builder->ranking;
    struct kt_error ignored; /* the filter has checked the pattern */
    bool *chosen = kt_pattern_kernels(trace, trace->kernel_pattern, &ignored);
    if (!chosen)
        return false;
    if (!kt_array_resize(&ranking->rows, trace->kernels.count)) {
        free(chosen);
        return false;
    }
    for (size_t i = 0; i < trace->kernels.count; i++) {
        ranking->rows.items[i] = row_of_kernel(&trace->kernels.items[i]);
        ranking->rows.items[i].is_chosen = chosen[i];
    }
    free(chosen);
    kt_array_each (launch, builder->launches) {
        ranking->rows.items[launch->kernel].recorded++;
        ranking->counted += kt_launch_is_counted(launch);
    }
    const struct kt_launch *launches = trace->launches.items;
    for (uint32_t i = 0; i < trace->launches.count; i++) {
        uint32_t *last = &ranking->rows.items[launches[i].kernel].last_launch;
        if (*last == KT_NONE || kt_launch_supersedes(&launches[i], &launches[*last]))
            *last = i;
    }
    return true;
}

static uint32_t process_of(const struct builder *builder, uint32_t device)
{
    return builder->trace->devices.items[device].process;
}

static bool list_runs(struct builder *builder)
{
    const struct kt_trace *trace = builder->trace;
    for (size_t i = 0; i < trace->processes.count; i++)
        builder->goes_by_name[i] = true;
    kt_array_each (activity, &trace->activities) {
        if (activity->kind != KT_ACTIVITY_KERNEL)
            continue;
        struct kt_kernel_run run = {.activity = activity, .row = KT_NONE};
        if (activity->kernel < trace->kernels.count) {
            run.row = activity->kernel;
            builder->goes_by_name[process_of(builder, activity->device)] = false;
        }
        if (!kt_array_push(&builder->ranking->runs, run))
            return false;
    }
    return true;
}

/* A kernel's own name may have a number after it, so it is made again from the symbol. */
static bool index_names(struct builder *builder)
{
    for (uint32_t i = 0; i < builder->trace->kernels.count; i++) {
        char *name = kt_demangle_short(builder->trace->kernels.items[i].symbol);
        if (!name)
            return false;
        uint64_t key = kt_hash_text(name, 0);
        free(name);
        builder->name_keys[i] = key;
        bool is_taken = kt_map_get(&builder->row_by_name, key) != KT_NONE;
        if (!kt_map_set(&builder->row_by_name, key, is_taken ? SEVERAL : i))
            return false;
    }
    return true;
}

/* A process has a device for each context, but CUPTI's runs name only the GPU. */
static uint64_t key_of(const struct builder *builder, uint32_t device, uint64_t kernel_key)
{
    const struct kt_device *known = &builder->trace->devices.items[device];
    const uint64_t fields[] = {known->process, (uint64_t)known->ordinal, kernel_key};
    return kt_hash(fields, sizeof fields, 0);
}

static int by_key_and_start(const void *left, const void *right)
{
    const struct stretch *a = left, *b = right;
    if (a->key != b->key)
        return KT_COMPARE(a->key, b->key);
    return KT_COMPARE(a->start_ns, b->start_ns);
}

static bool list_stretches(struct builder *builder)
{
    for (uint32_t i = 0; i < builder->ranking->runs.count; i++) {
        const struct kt_kernel_run *run = &builder->ranking->runs.items[i];
        const struct kt_activity *activity = run->activity;
        uint64_t kernel_key = run->row;
        if (run->row == KT_NONE)
            kernel_key = kt_hash_text(activity->name, 0);
        struct stretch stretch = {key_of(builder, activity->device, kernel_key), activity->start_ns,
                                  activity->end_ns, i, false};
        if (!kt_array_push(&builder->runs, stretch))
            return false;
    }
    kt_array_each (launch, builder->launches) {
        uint64_t kernel_key = launch->kernel;
        if (builder->goes_by_name[process_of(builder, launch->device)])
            kernel_key = builder->name_keys[launch->kernel];
        struct stretch stretch = {key_of(builder, launch->device, kernel_key), launch->start_ns,
                                  kt_launch_end_ns(launch), launch->kernel,
                                  kt_launch_is_counted(launch)};
        if (!kt_array_push(&builder->recorded, stretch))
            return false;
    }
    kt_array_sort(&builder->runs, by_key_and_start);
    kt_array_sort(&builder->recorded, by_key_and_start);
    return true;
}

/* How far the middle of a launch lies outside a run; infinite if there is no such run of its key.
 */
static double distance(const stretches *runs, size_t index, const struct stretch *launch)
{
    if (index >= runs->count || runs->items[index].key != launch->key)
        return INFINITY;
    const struct stretch *run = &runs->items[index];
    int64_t middle_ns = launch->start_ns + (launch->end_ns - launch->start_ns) / 2;
    if (middle_ns < run->start_ns)
        return (double)(run->start_ns - middle_ns);
    return (double)KT_MAX(middle_ns - run->end_ns, 0);
}

/* Returns the nearest run from `next` on. */
static size_t seek_run(const stretches *runs, size_t next, const struct stretch *launch)
{
    while (next < runs->count && runs->items[next].key < launch->key)
        next++;
    while (next < runs->count && runs->items[next].key == launch->key) {
        bool is_long_over = launch->start_ns - runs->items[next].end_ns > PLACEMENT_SLACK_NS;
        if (!is_long_over && distance(runs, next + 1, launch) >= distance(runs, next, launch))
            break;
        next++;
    }
    return next;
}

static void pair_runs(struct builder *builder)
{
    size_t next = 0;
    kt_array_each (launch, &builder->recorded) {
        next = seek_run(&builder->runs, next, launch);
        if (distance(&builder->runs, next, launch) > PLACEMENT_SLACK_NS)
            continue;
        struct kt_kernel_run *run = &builder->ranking->runs.items[builder->runs.items[next].index];
        run->row = launch->index;
        run->is_recorded = true;
        run->is_counted = launch->is_counted;
        next++;
    }
}

/* Returns the row for runs of a name that is no kernel's, or several kernels'; or KT_NONE without
 * memory. */
static uint32_t add_name(struct builder *builder, const char *name, bool is_shared)
{
    struct kt_ranking *ranking = builder->ranking;
    struct kt_ranked_kernel row = row_of_kernel(
        &(struct kt_kernel){.name = name, .traced = KT_TRACED_NONE, .reason = NOT_TOLD});
    row.is_chosen = true;
    const char *pattern = builder->trace->kernel_pattern;
    struct kt_error ignored;
    if (pattern && !kt_pattern_match(pattern, name, &row.is_chosen, &ignored))
        return KT_NONE;
    if (is_shared) {
        char *marked = kt_text_format("%s #?", name);
        if (!marked || !kt_array_push(&ranking->names, marked)) {
            free(marked);
            return KT_NONE;
        }
        row.name = marked;
        row.traced = KT_TRACED_UNKNOWN;
        row.reason = AMBIGUOUS;
    }
    if (!kt_array_push(&ranking->rows, row))
        return KT_NONE;
    return (uint32_t)ranking->rows.count - 1;
}

static bool place_by_name(struct builder *builder, struct kt_kernel_run *run)
{
    uint64_t key = kt_hash_text(run->activity->name, 0);
    run->row = kt_map_get(&builder->row_by_name, key);
    if (run->row < SEVERAL)
        return true;
    run->row = add_name(builder, run->activity->name, run->row == SEVERAL);
    if (run->row == KT_NONE)
        return false;
    return kt_map_set(&builder->row_by_name, key, run->row);
}

static void add_time(struct kt_ranked_kernel *row, double ns, bool is_recorded)
{
    if (isnan(row->gpu_ns))
        row->gpu_ns = 0;
    row->gpu_ns += ns;
    row->timed++;
    if (is_recorded)
        row->recorded_ns += ns;
}

static bool add_runs(struct builder *builder)
{
    struct kt_ranking *ranking = builder->ranking;
    if (!list_runs(builder))
        return false;
    if (!ranking->runs.count)
        return true;
    if (!index_names(builder))
        return false;
    if (!list_stretches(builder))
        return false;
    pair_runs(builder);

    uint64_t paired = 0;
    size_t timed = 0;
    kt_array_each (run, &ranking->runs) {
        if (run->row == KT_NONE && !place_by_name(builder, run))
            return false;
        struct kt_ranked_kernel *row = &ranking->rows.items[run->row];
        row->runs++;
        paired += run->is_recorded;
        if (run->is_counted)
            continue;
        add_time(row, (double)(run->activity->end_ns - run->activity->start_ns), run->is_recorded);
        ranking->runs.items[timed++] = *run;
    }
    ranking->runs.count = timed;
    kt_array_each (row, &ranking->rows)
        if (row->runs)
            ranking->launches_off_timeline += row->recorded;
    ranking->launches_off_timeline -= paired;
    return true;
}

static void time_by_warps(const struct builder *builder)
{
    kt_array_each (launch, builder->launches) {
        struct kt_ranked_kernel *row = &builder->ranking->rows.items[launch->kernel];
        if (!row->runs && launch->unit != KT_TICKS_CYCLES_ONLY && !kt_launch_is_counted(launch))
            add_time(row, (double)launch->duration_ns, true);
    }
}

/* Whether each launch of a kernel with probes was either recorded or counted as dropped. */
static bool counted_every_launch(const struct kt_trace *trace)
{
    kt_array_each (process, &trace->processes)
        if (*process->sampling || *process->incomplete)
            return false;
    return !trace->origin;
}

static void complete_row(struct kt_ranked_kernel *row, bool counted_all)
{
    uint64_t seen = row->recorded + row->dropped;
    row->launches = KT_UNKNOWN;
    if (row->runs || (seen && counted_all))
        row->launches = (int64_t)KT_MAX(row->runs, seen);
    if (row->recorded || *row->reason)
        return;
    if (row->dropped)
        row->reason = ALL_DROPPED;
    else if (kt_traced_has_probes(row->traced))
        row->reason = counted_all ? "it has probes, but no launch was recorded" : NOT_RECORDED;
}

/* Unknown times come last. */
static int longest_first(const void *left, const void *right, void *rows)
{
    uint32_t first = *(const uint32_t *)left;
    uint32_t second = *(const uint32_t *)right;
    double a = fmax(((const struct kt_ranked_kernel *)rows)[first].gpu_ns, -1);
    double b = fmax(((const struct kt_ranked_kernel *)rows)[second].gpu_ns, -1);
    if (a != b)
        return KT_COMPARE(b, a);
    return KT_COMPARE(first, second);
}

static bool rank(const struct builder *builder)
{
    struct kt_ranking *ranking = builder->ranking;
    bool counted_all = counted_every_launch(builder->trace);
    for (uint32_t i = 0; i < ranking->rows.count; i++) {
        struct kt_ranked_kernel *row = &ranking->rows.items[i];
        complete_row(row, counted_all);
        if (!isnan(row->gpu_ns))
            ranking->gpu_ns += row->gpu_ns;
        if (row->is_chosen && !kt_array_push(&ranking->order, i))
            return false;
    }
    if (ranking->order.count)
        qsort_r(ranking->order.items, ranking->order.count, sizeof *ranking->order.items,
                longest_first, ranking->rows.items);
    return true;
}

bool kt_ranking_build(struct kt_ranking *ranking, const struct kt_trace *trace)
{
    *ranking = (struct kt_ranking){0};
    struct builder builder = {
        .ranking = ranking,
        .trace = trace,
        .launches = trace->filter ? &trace->unfiltered : &trace->launches,
        .goes_by_name = calloc(trace->processes.count + 1, sizeof(bool)),
        .name_keys = calloc(trace->kernels.count + 1, sizeof(uint64_t)),
    };
    bool built = false;
    if (!builder.goes_by_name || !builder.name_keys)
        goto release;
    if (!add_kernels(&builder))
        goto release;
    if (!add_runs(&builder))
        goto release;
    time_by_warps(&builder);
    built = rank(&builder);
release:
    free(builder.goes_by_name);
    free(builder.name_keys);
    kt_map_free(&builder.row_by_name);
    kt_array_free(&builder.runs);
    kt_array_free(&builder.recorded);
    return built;
}

void kt_ranking_free(struct kt_ranking *ranking)
{
    kt_array_each (name, &ranking->names)
        free(*name);
    kt_array_free(&ranking->names);
    kt_array_free(&ranking->rows);
    kt_array_free(&ranking->order);
    kt_array_free(&ranking->runs);
}

bool kt_ranking_comes_first(const struct kt_trace *trace)
{
    if (!trace->launches.count)
        return trace->activities.count || (trace->kernel_pattern && trace->kernels.count);
    /* The user has chosen what to look at. */
    if (trace->filter)
        return false;
    /* Without a timeline, a kernel that has no warps has no time to be ranked by either. */
    bool has_timeline = false;
    kt_array_each (activity, &trace->activities)
        has_timeline |= activity->kind == KT_ACTIVITY_KERNEL;
    size_t ranked = 0;
    kt_array_each (kernel, &trace->kernels)
        ranked += has_timeline || !kernel->never_recorded;
    return ranked >= MANY_KERNELS;
}

static void describe_share(struct kt_buffer *text, double ns, double all_ns, const char *words)
{
    if (ns > 0)
        kt_buffer_printf(text, ", %s %s", kt_share_show(ns, all_ns).text, words);
}

static void describe_without_timeline(const struct kt_ranking *ranking, struct kt_buffer *text)
{
    size_t bare = 0;
    kt_array_each (row, &ranking->rows)
        bare += !row->recorded;
    if (bare)
        kt_buffer_printf(text,
                         "%s of %s kernel%s ran without warps; --timeline measures their share of "
                         "the GPU time",
                         kt_text_count(bare).text, kt_text_count(ranking->rows.count).text,
                         kt_text_plural(ranking->rows.count));
}

void kt_ranking_describe_coverage(const struct kt_ranking *ranking, struct kt_buffer *text)
{
    uint64_t recorded = 0;
    kt_array_each (row, &ranking->rows)
        recorded += row->recorded;
    if (recorded && recorded == ranking->counted)
        return;
    if (!ranking->runs.count || ranking->gpu_ns <= 0) {
        describe_without_timeline(ranking, text);
        return;
    }
    double recorded_ns = 0, vendor_ns = 0, untouched_ns = 0, left_out_ns = 0;
    kt_array_each (row, &ranking->rows) {
        if (isnan(row->gpu_ns))
            continue;
        recorded_ns += row->recorded_ns;
        if (row->traced == KT_TRACED_VENDOR)
            vendor_ns += row->gpu_ns;
        else if (row->traced == KT_TRACED_NONE)
            untouched_ns += row->gpu_ns;
        else
            left_out_ns += row->gpu_ns - row->recorded_ns;
    }
    size_t kernels = ranking->rows.count;
    kt_buffer_printf(text, "%s kernel%s took %s of GPU time: %s has warps",
                     kt_text_count(kernels).text, kt_text_plural(kernels),
                     kt_text_duration(ranking->gpu_ns).text,
                     kt_share_show(recorded_ns, ranking->gpu_ns).text);
    if (vendor_ns > 0 && recorded_ns > 0)
        kt_buffer_printf(text, " (%s of the time outside vendor libraries)",
                         kt_share_show(recorded_ns, ranking->gpu_ns - vendor_ns).text);
    describe_share(text, vendor_ns, ranking->gpu_ns, "is in vendor libraries");
    describe_share(text, untouched_ns, ranking->gpu_ns, "ran untouched");
    describe_share(text, left_out_ns, ranking->gpu_ns, "is in launches that were not recorded");
}

void kt_ranking_describe_limits(const struct kt_ranking *ranking, struct kt_buffer *text)
{
    if (!ranking->rows.count)
        return;
    if (ranking->counted) {
        kt_buffer_printf(text, "Times and shares leave out the %s launch%s that counting slowed.",
                         kt_text_count(ranking->counted).text, ranking->counted == 1 ? "" : "es");
        return;
    }
    if (!ranking->runs.count) {
        kt_buffer_printf(text, "The trace has no timeline, so times and shares are of the recorded "
                               "launches only. Capture with --timeline to time every kernel.");
        return;
    }
    uint64_t missing = ranking->launches_off_timeline;
    kt_array_each (row, &ranking->rows)
        if (!row->runs)
            missing += row->recorded;
    if (missing)
        kt_buffer_printf(text,
                         "The timeline lacks %s recorded launch%s, so times may be too short and "
                         "counts too low.",
                         kt_text_count(missing).text, missing == 1 ? "" : "es");
}
