#include "analyze/why/choice.h"

#include "analyze/samples/counters.h"

#include <math.h>
#include <string.h>

enum {
    MOST_SHAPES = 64, /* later ones are passed over */
    PLACEMENT_SLACK_NS = 5000
};

/* Runs that do the same work differ by less, between their quartiles. */
static const double varying_ratio = 1.5;

struct shapes {
    struct shape {
        const struct kt_launch *first, *timed, *counted;
        double recorded_ns, timeline_ns, counted_ns;
        bool timed_has_counters;
    } items[MOST_SHAPES];
    uint32_t count;
};

static bool are_alike(const struct kt_launch *a, const struct kt_launch *b)
{
    return memcmp(a->grid, b->grid, sizeof a->grid) == 0 &&
           memcmp(a->block, b->block, sizeof a->block) == 0 &&
           a->dynamic_shared == b->dynamic_shared;
}

static bool has_counters(const struct kt_trace *trace, const struct kt_launch *launch)
{
    struct kt_counter_slice slice = {0};
    return kt_counter_next_slice(&slice, trace, launch->device, launch->start_ns,
                                 launch->start_ns + launch->duration_ns);
}

/* The last launch serves, unless an earlier one has more to show. A shape's first launch is cold,
 * so its counters do not speak for it. */
static void weigh_timed(struct shape *shape, const struct kt_trace *trace,
                        const struct kt_launch *launch)
{
    bool is_sampled = launch != shape->first && has_counters(trace, launch);
    bool has_whole = shape->timed && !shape->timed->lost_events;
    if (has_whole && (launch->lost_events || (shape->timed_has_counters && !is_sampled)))
        return;
    shape->timed = launch;
    shape->timed_has_counters = is_sampled;
}

static void add_launch(struct shapes *shapes, const struct kt_trace *trace,
                       const struct kt_launch *launch)
{
    struct shape *shape = shapes->items;
    while (shape < shapes->items + shapes->count && !are_alike(shape->first, launch))
        shape++;
    if (shape == shapes->items + MOST_SHAPES)
        return;
    if (shape == shapes->items + shapes->count)
        shapes->items[shapes->count++].first = launch;
    if (kt_launch_is_counted(launch)) {
        shape->counted = launch;
        shape->counted_ns += (double)launch->counted_ns;
        return;
    }
    shape->recorded_ns += (double)launch->duration_ns;
    weigh_timed(shape, trace, launch);
}

static double length_of(const struct kt_kernel_run *run)
{
    return (double)(run->activity->end_ns - run->activity->start_ns);
}

static double distance_to(const struct shape *shape, double ns)
{
    return shape->timed ? fabs((double)shape->timed->duration_ns - ns) : INFINITY;
}

static struct shape *find_nearest(struct shapes *shapes, double ns)
{
    struct shape *nearest = shapes->items;
    for (struct shape *shape = nearest; shape < shapes->items + shapes->count; shape++)
        if (distance_to(shape, ns) < distance_to(nearest, ns))
            nearest = shape;
    return nearest;
}

/* The slowed times of counted launches decide only among shapes that have no others. */
static bool outweighs(const struct shape *a, const struct shape *b)
{
    if (!a->timed && !b->timed)
        return a->counted_ns > b->counted_ns;
    return fmax(a->timeline_ns, a->recorded_ns) > fmax(b->timeline_ns, b->recorded_ns);
}

static const struct shape *find_weightiest(const struct shapes *shapes)
{
    const struct shape *best = shapes->items;
    for (const struct shape *shape = best; shape < shapes->items + shapes->count; shape++)
        if (outweighs(shape, best))
            best = shape;
    return best;
}

static int by_value(const void *a, const void *b)
{
    return KT_COMPARE(*(const double *)a, *(const double *)b);
}

static double find_run_ns(const struct kt_ranking *ranking, uint32_t row,
                          const struct kt_launch *launch)
{
    double least_distance = INFINITY, run_ns = 0;
    kt_array_each (run, &ranking->runs) {
        double distance = fabs((double)(run->activity->start_ns - launch->start_ns));
        if (run->row == row && run->is_recorded && distance < least_distance) {
            least_distance = distance;
            run_ns = length_of(run);
        }
    }
    /* The timeline may have ended before this launch. */
    return least_distance > run_ns + PLACEMENT_SLACK_NS ? 0 : run_ns;
}

static bool time_untouched(struct kt_choice *choice, const struct kt_ranking *ranking, uint32_t row,
                           struct shapes *shapes, const struct shape *shape)
{
    KT_ARRAY(double) lengths = {0};
    bool timed = true;
    kt_array_each (run, &ranking->runs)
        if (run->row == row && !run->is_recorded && find_nearest(shapes, length_of(run)) == shape)
            timed &= kt_array_push(&lengths, length_of(run));
    kt_array_sort(&lengths, by_value);
    if (lengths.count) {
        size_t quarter = lengths.count / 4;
        double longer_ns = lengths.items[lengths.count - 1 - quarter];
        choice->lengths_vary = longer_ns > varying_ratio * lengths.items[quarter];
    }
    if (lengths.count && shapes->count == 1 && !choice->lengths_vary)
        choice->untouched_ns = lengths.items[lengths.count / 2];
    kt_array_free(&lengths);
    return timed;
}

bool kt_choose_launch(struct kt_choice *choice, const struct kt_trace *trace,
                      const struct kt_ranking *ranking, uint32_t row)
{
    struct shapes shapes = {0};
    kt_array_each (launch, &trace->launches)
        if (launch->kernel == row &&
            (kt_launch_has_duration(launch) || kt_launch_is_counted(launch)))
            add_launch(&shapes, trace, launch);
    *choice = (struct kt_choice){.shapes = shapes.count};
    if (!shapes.count)
        return true;
    kt_array_each (run, &ranking->runs) {
        struct shape *nearest = run->row == row ? find_nearest(&shapes, length_of(run)) : NULL;
        if (nearest && nearest->timed)
            nearest->timeline_ns += length_of(run);
    }
    const struct shape *shape = find_weightiest(&shapes);
    choice->timed = shape->timed;
    choice->counted = shape->counted;
    if (shape->timed)
        choice->run_ns = find_run_ns(ranking, row, shape->timed);
    return time_untouched(choice, ranking, row, &shapes, shape);
}
