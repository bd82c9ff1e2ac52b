/* An anchor says that a tick fell within one step of the timer. The anchors are sorted by clock and
 * tick, and the first and last of every clock together give the launch's mean rate.
 *
 * If one line at that rate passes within a step of all anchors of a clock, the clock gets that
 * line, which averages the timer's rounding away. Otherwise its rate changed, and it gets a chain
 * of segments: each runs from an anchor to the farthest that it can reach while it still passes
 * within a step of all between. The corners are the clock's knots. */
#include "capture/spool/clock_fit.h"

#include <math.h>

/* Over fewer steps of the timer than this, a measured rate is mostly rounding. */
enum {
    STEPS_FOR_A_RATE = 100
};

struct fit {
    struct kt_events *events;
    const struct kt_anchor *anchors; /* of the clock in hand */
    size_t count;
    int64_t origin_ns;
    double step, ns_per_tick;
    double slowest, fastest; /* ns per tick, over segments long enough to tell */
    uint64_t widest_gap;
};

static int compare_anchors(const void *left, const void *right)
{
    const struct kt_anchor *a = left, *b = right;
    if (a->clock != b->clock)
        return KT_COMPARE(a->clock, b->clock);
    if (a->tick != b->tick)
        return KT_COMPARE(a->tick, b->tick);
    return KT_COMPARE(a->ns, b->ns);
}

/* How many anchors from `first` on are of one clock. */
static size_t run_length(const struct kt_anchors *anchors, size_t first)
{
    size_t last = first;
    while (last < anchors->list.count &&
           anchors->list.items[last].clock == anchors->list.items[first].clock)
        last++;
    return last - first;
}

/* The middle of the step that the timer showed. */
static double anchor_ns(const struct fit *fit, size_t i)
{
    return (double)(fit->anchors[i].ns - fit->origin_ns) + fit->step / 2;
}

/* Keeps ticks rising and ns from falling, and notes the extremes of the rate. */
static bool add_knot(struct fit *fit, const struct kt_clock *clock, uint64_t tick, double ns)
{
    struct kt_knot knot = {tick, llrint(ns)};
    if (fit->events->knots.count > clock->first_knot) {
        const struct kt_knot *last = &fit->events->knots.items[fit->events->knots.count - 1];
        if (tick <= last->tick)
            return true;
        knot.ns = KT_MAX(knot.ns, last->ns);
        if ((double)(knot.ns - last->ns) > STEPS_FOR_A_RATE * fit->step) {
            double rate = (double)(knot.ns - last->ns) / (double)(tick - last->tick);
            fit->slowest = fmax(fit->slowest, rate);
            fit->fastest = fmin(fit->fastest, rate);
        }
    }
    return kt_array_push(&fit->events->knots, knot);
}

/* Whether one line at the launch's rate passes within a step of every anchor, and where it starts.
 */
static bool fits_one_line(const struct fit *fit, double *start_ns)
{
    double lowest = INFINITY;
    double highest = -INFINITY;
    for (size_t i = 0; i < fit->count; i++) {
        double offset = anchor_ns(fit, i) - (double)fit->anchors[i].tick * fit->ns_per_tick;
        lowest = fmin(lowest, offset);
        highest = fmax(highest, offset);
    }
    *start_ns = (lowest + highest) / 2;
    return highest - lowest <= 2 * fit->step;
}

/* The farthest anchor that a line from `from` reaches while passing within a step of all between.
 */
static size_t segment_end(const struct fit *fit, size_t from)
{
    double low = -INFINITY; /* the slopes that pass all so far */
    double high = INFINITY;
    size_t end = from + 1;
    for (size_t i = from + 1; i < fit->count && low <= high; i++) {
        double ticks = fmax(1, (double)(fit->anchors[i].tick - fit->anchors[from].tick));
        double rise = anchor_ns(fit, i) - anchor_ns(fit, from);
        if (rise / ticks >= low && rise / ticks <= high)
            end = i;
        low = fmax(low, (rise - fit->step) / ticks);
        high = fmin(high, (rise + fit->step) / ticks);
    }
    return end;
}

/* The last knot lies a stretch past the last anchor, so that even one anchor gives a segment. */
static bool add_knots(struct fit *fit, const struct kt_clock *clock)
{
    const uint64_t stretch = UINT64_C(1) << KT_STRETCH_SHIFT;
    size_t last = fit->count - 1;
    uint64_t beyond = fit->anchors[last].tick + stretch;
    double start_ns;
    if (fits_one_line(fit, &start_ns)) {
        if (!add_knot(fit, clock, 0, start_ns))
            return false;
        return add_knot(fit, clock, beyond, start_ns + (double)beyond * fit->ns_per_tick);
    }
    start_ns = anchor_ns(fit, 0) - (double)fit->anchors[0].tick * fit->ns_per_tick;
    if (!add_knot(fit, clock, 0, start_ns))
        return false;
    for (size_t i = 0; i <= last; i = segment_end(fit, i))
        if (!add_knot(fit, clock, fit->anchors[i].tick, anchor_ns(fit, i)))
            return false;
    return add_knot(fit, clock, beyond, anchor_ns(fit, last) + (double)stretch * fit->ns_per_tick);
}

static bool fit_clocks(struct fit *fit, const struct kt_anchors *anchors)
{
    for (size_t first = 0; first < anchors->list.count; first += fit->count) {
        fit->anchors = &anchors->list.items[first];
        fit->count = run_length(anchors, first);
        struct kt_clock *clock = &fit->events->clocks.items[fit->anchors->clock];
        clock->first_knot = (uint32_t)fit->events->knots.count;
        if (!add_knots(fit, clock))
            return false;
        clock->knot_count = (uint32_t)fit->events->knots.count - clock->first_knot;
        for (size_t i = 1; i < fit->count; i++) {
            uint64_t gap = fit->anchors[i].tick - fit->anchors[i - 1].tick;
            fit->widest_gap = KT_MAX(fit->widest_gap, gap);
        }
    }
    return true;
}

/* Returns ns per tick, or NaN for a launch too short to tell. */
static double measure_rate(const struct kt_anchors *anchors, double step)
{
    double ticks = 0;
    double ns = 0;
    double longest_ns = 0;
    for (size_t first = 0; first < anchors->list.count;) {
        size_t end = first + run_length(anchors, first);
        const struct kt_anchor *from = &anchors->list.items[first];
        const struct kt_anchor *to = &anchors->list.items[end - 1];
        ticks += (double)(to->tick - from->tick);
        ns += (double)(to->ns - from->ns);
        longest_ns = fmax(longest_ns, (double)(to->ns - from->ns));
        first = end;
    }
    if (longest_ns <= STEPS_FOR_A_RATE * step || ticks <= 0 || ns <= 0)
        return NAN;
    return ns / ticks;
}

/* Moves the knots so that the first warp starts at 0. */
static void set_launch_times(const struct fit *fit, const struct kt_anchors *anchors,
                             struct kt_launch *launch)
{
    struct kt_events *events = fit->events;
    int64_t first = INT64_MAX;
    kt_array_each (clock, &events->clocks)
        first = KT_MIN(first, events->knots.items[clock->first_knot].ns);
    kt_array_each (knot, &events->knots)
        knot->ns -= first;
    launch->start_ns = fit->origin_ns + first;
    for (uint32_t clock = 0; clock < events->clocks.count; clock++) {
        int64_t end = kt_events_whole_ns(events, clock, anchors->latest[clock].tick);
        launch->duration_ns = KT_MAX(launch->duration_ns, end);
    }
}

static bool fit_launch(struct kt_anchors *anchors, const struct kt_device *device,
                       struct kt_launch *launch, struct kt_events *events)
{
    for (size_t clock = 0; clock < events->clocks.count; clock++)
        if (anchors->latest[clock].tick && !kt_array_push(&anchors->list, anchors->latest[clock]))
            return false;
    kt_array_sort(&anchors->list, compare_anchors);

    struct fit fit = {
        .events = events,
        .step = (double)device->timer_step_ns,
        .origin_ns = launch->start_ns,
    };
    fit.ns_per_tick = measure_rate(anchors, fit.step);
    if (isnan(fit.ns_per_tick)) {
        fit.ns_per_tick = 1e6 / (double)KT_MAX(device->max_clock_khz, 1000);
        launch->clock_khz = KT_UNKNOWN;
    } else {
        launch->clock_khz = llrint(1e6 / fit.ns_per_tick);
    }
    fit.slowest = fit.ns_per_tick;
    fit.fastest = fit.ns_per_tick;
    if (!fit_clocks(&fit, anchors))
        return false;
    if (anchors->list.count)
        set_launch_times(&fit, anchors, launch);
    /* A step from the line to an anchor, and half a step from that to the truth. */
    launch->alignment_ns = llrint(1.5 * fit.step);
    /* At worst the clock runs at one extreme for half of the widest gap, then at the other. */
    launch->interpolation_ns = llrint((double)fit.widest_gap * (fit.slowest - fit.fastest) / 4);
    return true;
}

bool kt_clock_fit(struct kt_anchors *anchors, const struct kt_device *device,
                  struct kt_launch *launch, struct kt_events *events)
{
    bool fitted = fit_launch(anchors, device, launch, events);
    for (size_t clock = 0; clock < events->clocks.count; clock++)
        anchors->latest[clock].tick = 0;
    anchors->list.count = 0;
    anchors->launches++;
    return fitted;
}
