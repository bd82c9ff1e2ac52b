/* What the counts of --auto=memory ask of each unit of the GPU, in cycles at that unit's peak rate.
 * The unit that is asked for most is taken to set the kernel's time. */
#pragma once

#include "analyze/memory/counts.h"

enum kt_unit {
    KT_UNIT_ISSUE,  /* an SM starts four instructions a cycle */
    KT_UNIT_GLOBAL, /* it moves one sector to or from L2 */
    KT_UNIT_BANKS,  /* it makes one pass over shared memory */
    KT_UNIT_LOCAL,  /* it moves four sectors within L1, but stores go on to L2 */
    KT_UNIT_ATOMIC, /* one address takes one update */
    KT_UNITS
};

/* All zeroes has no counts. */
struct kt_demand {
    struct kt_memory_counts counts;
    double scale; /* from the counts to one whole launch */
    double sms;   /* that the launch can use */
    double cycles[KT_UNITS];
    double ideal_cycles[KT_UNITS]; /* without that unit's fault */
    double run_ns, run_cycles;     /* of a run that was not counted; 0 if that is unknown */
};

/* `launch` must be counted. Fails only without memory. Free the demand whatever the result. */
bool kt_demand_build(struct kt_demand *demand, const struct kt_trace *trace,
                     const struct kt_launch *launch, double run_ns);
void kt_demand_free(struct kt_demand *demand);

/* A unit that limits a kernel is seldom busy for a smaller share of it. Below that, latency counts.
 */
double kt_limiting_load(enum kt_unit unit);
enum kt_unit kt_demand_busiest(const struct kt_demand *demand);
/* The share of a run for which the unit is busy; 0 without a run. */
double kt_demand_load(const struct kt_demand *demand, enum kt_unit unit);
/* The share of the time that would go if the unit were asked only for its ideal. */
double kt_demand_gain(const struct kt_demand *demand, enum kt_unit unit);
/* The share of a run that ideal global accesses would take if no cache served any; 0 without a run.
 */
double kt_demand_of_dram(const struct kt_demand *demand);
/* Among a set of kinds with a bit for each, the site with most excess or, if `by_lanes`, with most
 * lanes. NULL if there is none. */
const struct kt_access_count *kt_demand_worst(const struct kt_demand *demand, unsigned kinds,
                                              bool by_lanes);
/* The share of a run that can go before some unit is at its limit; 1 if no run was timed. It bounds
 * causes that are only inferred. */
double kt_demand_headroom(const struct kt_demand *demand);
/* For causes that are seen: the share that can go before some unit is as busy as a good kernel's.
 * It is 0 without headroom. */
double kt_demand_most_gain(const struct kt_demand *demand);

/* What the mean warp does, and how long that takes if each instruction waits for the one before. */
struct kt_warp_work {
    double instructions, loads; /* the latter are those of global memory */
    double own_cycles, most_load_cycles;
};

struct kt_warp_work kt_demand_of_warp(const struct kt_demand *demand);
