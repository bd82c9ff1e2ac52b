/* Every kernel that ran, by its GPU time. It needs no events.
 *
 * The ranking is of the whole program. A filter's --kernel chooses among its rows, and the other
 * filters change nothing. */
#pragma once

#include "model/trace.h"

struct kt_ranked_kernel {
    const char *name;
    const char *symbol; /* NULL when unknown */
    enum kt_traced traced;
    const char *reason; /* why it has no warps, or what they leave out; else "" */
    int64_t launches;   /* KT_UNKNOWN if some may not have been counted */
    uint64_t recorded, dropped;
    uint64_t runs;  /* on the timeline */
    uint64_t timed; /* the runs or launches that make up `gpu_ns`; counted ones do not */
    /* That of its runs. If it has none: that of its recorded launches, or NaN. */
    double gpu_ns;
    double recorded_ns;      /* the part of that which has warps */
    double overhead_percent; /* NaN unless it was measured */
    uint32_t last_launch;    /* in the trace's launches, or KT_NONE */
    bool is_chosen;          /* by --kernel */
};

/* A kernel's activity on the timeline. */
struct kt_kernel_run {
    const struct kt_activity *activity;
    uint32_t row;
    bool is_recorded;
    bool is_counted; /* only while the ranking is built */
};

/* All zeroes is empty. It points into the trace. */
struct kt_ranking {
    /* One for each of the trace's kernels, and then for each name of runs whose kernel is unknown.
     */
    KT_ARRAY(struct kt_ranked_kernel) rows;
    KT_ARRAY(uint32_t) order;            /* the chosen rows, longest first */
    KT_ARRAY(struct kt_kernel_run) runs; /* none without a timeline */
    double gpu_ns;                       /* of all rows */
    uint64_t launches_off_timeline;      /* recorded, of kernels that have other runs there */
    /* Launches of --auto=memory. They are not among the runs, and are in no time. */
    uint64_t counted;
    KT_ARRAY(char *) names; /* those that the trace does not hold */
};

/* Fails only without memory. Free the ranking whatever the result. */
bool kt_ranking_build(struct kt_ranking *ranking, const struct kt_trace *trace);
void kt_ranking_free(struct kt_ranking *ranking);

/* Whether a trace is best entered by its ranking: it has many kernels, or a timeline alone. */
bool kt_ranking_comes_first(const struct kt_trace *trace);

/* Appends a sentence on how much of the GPU time has warps, and where the rest is. Without a
 * timeline it can only count the kernels that have none; if all have, it appends nothing. */
void kt_ranking_describe_coverage(const struct kt_ranking *ranking, struct kt_buffer *text);
/* Appends what a reader must know of the times, in sentences; nothing if they are whole. */
void kt_ranking_describe_limits(const struct kt_ranking *ranking, struct kt_buffer *text);
