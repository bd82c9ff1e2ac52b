/* How near each unit of the GPU is to its peak in one kernel, from the best evidence there is. */
#pragma once

#include "analyze/why/evidence.h"

enum kt_load_side {
    KT_SIDE_ARITHMETIC,
    KT_SIDE_MEMORY, /* DRAM, or global memory as a whole */
    KT_SIDE_OTHER
};

struct kt_load {
    const char *unit; /* for people: "tensor cores" */
    enum kt_load_side side;
    bool moves_data;  /* else it computes */
    double share;     /* of its peak. An estimate may pass 1 */
    bool is_measured; /* by the hardware's counters; else it is worked out from probes */
};

enum {
    KT_MOST_LOADS = 12
};

struct kt_loads {
    struct kt_load items[KT_MOST_LOADS]; /* the busiest first */
    size_t count;
};

/* Where the counters measured a unit, there is no estimate of it. */
struct kt_loads kt_loads_of(const struct kt_evidence *evidence);
bool kt_load_is_of(const struct kt_load *load, enum kt_metric metric);
/* The busiest of the units that the counters measured; but tensor cores at their limit go before
 * shared memory. Its `unit` is NULL if the counters measured none. */
struct kt_load kt_busiest_measured(const struct kt_evidence *evidence);
/* The share of the time that could go before that unit is at its limit; 1 if there is none. */
double kt_measured_headroom(const struct kt_evidence *evidence);
/* The share of the time that its traffic with DRAM needs at least; 0 without counters. */
double kt_measured_dram_share(const struct kt_evidence *evidence);
bool kt_measured_is_at_limit(const struct kt_evidence *evidence);

/* A roofline whose axes are relative to the hardware, so that the ridge is at 1 and the roof is
 * min(1, intensity). The kernel stands at (intensity, arithmetic.share). */
struct kt_roofline {
    struct kt_load arithmetic, memory; /* the busiest of each side */
    double intensity; /* the first one's share over the second's; may be infinite */
};

/* Returns false unless both sides are known, and one is above zero. */
bool kt_roofline_of(const struct kt_loads *loads, struct kt_roofline *roofline);
