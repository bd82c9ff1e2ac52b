#include "analyze/program/idle.h"

#include "analyze/figures.h"

enum {
    /* Work that is queued, or in a graph, starts sooner than this after the work before it. */
    QUEUED_GAP_NS = 4000,
    LEAST_TELLING_WORKS = 1000 /* fewer may be those of a program's start */
};

/* Holds sort before the work of their process, whichever GPU they were for. */
struct item {
    uint32_t process;
    bool is_work;
    int64_t ordinal;
    const struct kt_activity *activity;
};

struct interval {
    int64_t start_ns, end_ns;
};

/* The walk along one GPU's work, by start. */
struct walk {
    KT_ARRAY(struct interval) holds; /* of the process; in order, and apart from each other */
    size_t next_hold;                /* those before it are over */
    int64_t busy_until, kernels_until;
};

static int by_source(const struct item *a, const struct item *b)
{
    if (a->process != b->process)
        return KT_COMPARE(a->process, b->process);
    if (a->is_work != b->is_work)
        return KT_COMPARE(a->is_work, b->is_work);
    return KT_COMPARE(a->ordinal, b->ordinal);
}

static int by_source_and_start(const void *left, const void *right)
{
    const struct item *a = left, *b = right;
    if (by_source(a, b))
        return by_source(a, b);
    if (a->activity->start_ns != b->activity->start_ns)
        return KT_COMPARE(a->activity->start_ns, b->activity->start_ns);
    return KT_COMPARE(a->activity, b->activity);
}

/* Several threads may be held at once. */
static bool add_hold(struct walk *walk, const struct kt_activity *hold)
{
    if (walk->holds.count) {
        struct interval *last = &walk->holds.items[walk->holds.count - 1];
        if (hold->start_ns <= last->end_ns) {
            last->end_ns = KT_MAX(last->end_ns, hold->end_ns);
            return true;
        }
    }
    return kt_array_push(&walk->holds, (struct interval){hold->start_ns, hold->end_ns});
}

static int64_t held_within(struct walk *walk, struct interval gap)
{
    int64_t held_ns = 0;
    for (; walk->next_hold < walk->holds.count; walk->next_hold++) {
        const struct interval *hold = &walk->holds.items[walk->next_hold];
        int64_t from_ns = KT_MAX(hold->start_ns, gap.start_ns);
        int64_t to_ns = KT_MIN(hold->end_ns, gap.end_ns);
        held_ns += KT_MAX(to_ns - from_ns, 0);
        /* It may reach into the next gap too. */
        if (hold->end_ns > gap.end_ns)
            break;
    }
    return held_ns;
}

static void add_gap(struct kt_gpu_usage *usage, struct walk *walk, const struct kt_activity *next)
{
    int64_t held_ns = held_within(walk, (struct interval){walk->busy_until, next->start_ns});
    int64_t idle_ns = next->start_ns - walk->busy_until - held_ns;
    usage->held_ns += held_ns;
    usage->idle_ns += idle_ns;
    if (idle_ns >= KT_PAUSE_NS)
        usage->pause_ns += idle_ns;
    usage->gaps++;
    usage->late_works += idle_ns > QUEUED_GAP_NS;
    if (idle_ns > usage->longest_gap_ns) {
        usage->longest_gap_ns = idle_ns;
        usage->after_gap = next;
    }
}

static void add_work(struct kt_gpu_usage *usage, struct walk *walk, const struct kt_activity *work)
{
    usage->works++;
    if (work->start_ns > walk->busy_until)
        add_gap(usage, walk, work);
    if (work->end_ns > walk->busy_until) {
        usage->span_ns += work->end_ns - walk->busy_until;
        walk->busy_until = work->end_ns;
    }
    if (work->kind == KT_ACTIVITY_KERNEL && work->end_ns > walk->kernels_until) {
        usage->kernel_ns += work->end_ns - KT_MAX(work->start_ns, walk->kernels_until);
        walk->kernels_until = work->end_ns;
    }
    usage->copy_ns = usage->span_ns - usage->kernel_ns - usage->idle_ns - usage->held_ns;
}

/* `before` is the item before it, or NULL. */
static bool add_item(kt_gpu_usages *usages, struct walk *walk, const struct item *item,
                     const struct item *before)
{
    const struct kt_activity *activity = item->activity;
    if (before && before->process != item->process)
        walk->holds.count = 0;
    if (!item->is_work)
        return add_hold(walk, activity);
    if (!before || by_source(before, item)) {
        if (!kt_array_push(usages, (struct kt_gpu_usage){.device = activity->device}))
            return false;
        walk->next_hold = 0;
        walk->busy_until = activity->start_ns;
        walk->kernels_until = activity->start_ns;
    }
    add_work(&usages->items[usages->count - 1], walk, activity);
    return true;
}

bool kt_idle_measure(kt_gpu_usages *usages, const struct kt_trace *trace)
{
    KT_ARRAY(struct item) items = {0};
    struct walk walk = {0};
    bool measured = false;
    kt_array_each (activity, &trace->activities) {
        if (activity->kind == KT_ACTIVITY_NVTX)
            continue;
        const struct kt_device *device = &trace->devices.items[activity->device];
        struct item item = {.process = device->process, .activity = activity};
        item.is_work = activity->kind != KT_ACTIVITY_HOLD;
        if (item.is_work)
            item.ordinal = device->ordinal;
        if (!kt_array_push(&items, item))
            goto release;
    }
    kt_array_sort(&items, by_source_and_start);
    kt_array_each (item, &items)
        if (!add_item(usages, &walk, item, item == items.items ? NULL : item - 1))
            goto release;
    measured = true;
release:
    kt_array_free(&items);
    kt_array_free(&walk.holds);
    return measured;
}

/* Only the times of a damaged trace can overflow. */
static void add_ns(int64_t *sum, int64_t ns)
{
    if (__builtin_add_overflow(*sum, ns, sum))
        *sum = INT64_MAX;
}

struct kt_gpu_usage kt_idle_sum(const kt_gpu_usages *usages)
{
    struct kt_gpu_usage sum = {0};
    kt_array_each (usage, usages) {
        add_ns(&sum.span_ns, usage->span_ns);
        add_ns(&sum.kernel_ns, usage->kernel_ns);
        add_ns(&sum.copy_ns, usage->copy_ns);
        add_ns(&sum.idle_ns, usage->idle_ns);
        add_ns(&sum.held_ns, usage->held_ns);
        add_ns(&sum.pause_ns, usage->pause_ns);
        sum.works += usage->works;
        sum.late_works += usage->late_works;
    }
    return sum;
}

/* The span without pauses and holds. */
static double own_ns(const struct kt_gpu_usage *usage)
{
    return (double)usage->span_ns - (double)usage->pause_ns - (double)usage->held_ns;
}

bool kt_idle_waits_for_host(const kt_gpu_usages *usages)
{
    struct kt_gpu_usage sum = kt_idle_sum(usages);
    if (sum.works < LEAST_TELLING_WORKS || 2 * sum.late_works <= sum.works)
        return false;
    return 2 * (double)(sum.idle_ns - sum.pause_ns) > own_ns(&sum);
}

void kt_idle_describe(const kt_gpu_usages *usages, struct kt_buffer *text)
{
    struct kt_gpu_usage sum = kt_idle_sum(usages);
    if (!sum.span_ns)
        return;
    double gpus = (double)usages->count;
    if (sum.pause_ns)
        kt_buffer_printf(text, "apart from %s in pauses of %d ms or more%s",
                         kt_text_duration((double)sum.pause_ns / gpus).text, KT_PAUSE_NS / 1000000,
                         sum.held_ns ? " " : ", ");
    if (sum.held_ns)
        kt_buffer_printf(text, "%s %s in which ktrace held the program, ",
                         sum.pause_ns ? "and" : "apart from",
                         kt_text_duration((double)sum.held_ns / gpus).text);
    kt_buffer_printf(text, "%s idle for %s of %s",
                     usages->count == 1 ? "the GPU was" : "the GPUs were",
                     kt_share_show((double)(sum.idle_ns - sum.pause_ns), own_ns(&sum)).text,
                     kt_text_duration(own_ns(&sum) / gpus).text);
}
