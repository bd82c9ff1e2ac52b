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
    return a->clock != b->clock ? KT_COMPARE(a->clock, b->clock) : KT_COMPARE(a->tick, b->tick);
}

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
    double lowest = INFINITY, highest = -INFINITY;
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
    double low = -INFINITY, high = INFINITY;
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

static bool fit_clock(struct fit *fit, struct kt_clock *clock)
{
    size_t last = fit->count - 1;
    /* A knot beyond the last anchor gives even a clock with one anchor a segment. */
    uint64_t beyond = fit->anchors[last].tick + (1U << KT_ANCHOR_SPACING_SHIFT);
    double start_ns;
    bool added;
    clock->first_knot = (uint32_t)fit->events->knots.count;
    if (fits_one_line(fit, &start_ns)) {
        added = add_knot(fit, clock, 0, start_ns) &&
                add_knot(fit, clock, beyond, start_ns + (double)beyond * fit->ns_per_tick);
    } else {
        added = add_knot(fit, clock, 0,
                         anchor_ns(fit, 0) - (double)fit->anchors[0].tick * fit->ns_per_tick);
        for (size_t i = 0; added && i <= last; i = segment_end(fit, i))
            added = add_knot(fit, clock, fit->anchors[i].tick, anchor_ns(fit, i));
        added = added &&
                add_knot(fit, clock, beyond,
                         anchor_ns(fit, last) + (1U << KT_ANCHOR_SPACING_SHIFT) * fit->ns_per_tick);
    }
    for (size_t i = 0; i < last; i++)
        fit->widest_gap = KT_MAX(fit->widest_gap, fit->anchors[i + 1].tick - fit->anchors[i].tick);
    clock->knot_count = (uint32_t)fit->events->knots.count - clock->first_knot;
    return added;
}

/* Returns NaN for a launch too short to tell. */
static double measure_rate(const struct kt_anchors *anchors, double step)
{
    double ticks = 0, ns = 0, longest = 0;
    for (size_t first = 0, count; first < anchors->list.count; first += count) {
        count = run_length(anchors, first);
        const struct kt_anchor *a = &anchors->list.items[first], *b = a + count - 1;
        ticks += (double)(b->tick - a->tick);
        ns += (double)(b->ns - a->ns);
        longest = fmax(longest, (double)(b->ns - a->ns));
    }
    return longest > STEPS_FOR_A_RATE * step && ticks > 0 && ns > 0 ? ns / ticks : NAN;
}

/* Moves the knots so that the first warp starts at 0. */
static void set_launch_times(const struct fit *fit, struct kt_launch *launch)
{
    struct kt_events *events = fit->events;
    int64_t first = INT64_MAX;
    kt_array_each (clock, &events->clocks)
        first = KT_MIN(first, events->knots.items[clock->first_knot].ns);
    kt_array_each (knot, &events->knots)
        knot->ns -= first;
    launch->start_ns = fit->origin_ns + first;
    kt_array_each (warp, &events->warps) {
        int64_t end = kt_events_whole_ns(events, warp->clock, warp->end);
        launch->duration_ns = KT_MAX(launch->duration_ns, end);
    }
}

bool kt_clock_fit(struct kt_anchors *anchors, const struct kt_device *device,
                  struct kt_launch *launch, struct kt_events *events)
{
    struct fit fit = {
        .events = events, .step = (double)device->timer_step_ns, .origin_ns = launch->start_ns};
    for (size_t clock = 0; clock < events->clocks.count; clock++) {
        if (anchors->latest[clock].tick && !kt_array_push(&anchors->list, anchors->latest[clock]))
            return false;
        anchors->latest[clock].tick = 0;
    }
    kt_array_sort(&anchors->list, compare_anchors);
    double measured = measure_rate(anchors, fit.step);
    fit.ns_per_tick =
        isnan(measured) ? 1e6 / (double)KT_MAX(device->max_clock_khz, 1000) : measured;
    fit.slowest = fit.fastest = fit.ns_per_tick;
    bool fitted = true;
    for (size_t first = 0; fitted && first < anchors->list.count; first += fit.count) {
        fit.anchors = &anchors->list.items[first];
        fit.count = run_length(anchors, first);
        fitted = fit_clock(&fit, &events->clocks.items[fit.anchors->clock]);
    }
    if (fitted && anchors->list.count)
        set_launch_times(&fit, launch);
    launch->clock_khz = isnan(measured) ? KT_UNKNOWN : llrint(1e6 / measured);
    launch->alignment_ns = llrint(1.5 * fit.step);
    /* The worst case: the clock runs at one extreme for half of the widest gap, then at the other.
     */
    launch->interpolation_ns = llrint((double)fit.widest_gap * (fit.slowest - fit.fastest) / 4);
    anchors->list.count = 0;
    anchors->launches++;
    return fitted;
}
