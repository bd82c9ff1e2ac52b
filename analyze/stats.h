/* Statistics per kernel and name, gathered launch by launch. */
#pragma once

#include "analyze/distribution.h"
#include "analyze/trace.h"

struct kt_stats_row {
    uint32_t kernel;
    uint32_t site; /* the first one seen with this name and kind */
    enum kt_tick_unit unit;
    /* A range's durations; for a mark, the times since its warp began. */
    struct kt_distribution ticks;
    int64_t total_ns;
    uint64_t unmeasured; /* ranges without a trustworthy end, which no other figure includes */
};

/* All zeroes is empty. */
struct kt_stats {
    KT_ARRAY(struct kt_stats_row) rows;
    struct kt_map index;
};

bool kt_stats_add(struct kt_stats *stats, const struct kt_trace *trace,
                  const struct kt_launch *launch, const struct kt_events *events,
                  struct kt_error *error);
/* Call once, after the last launch. */
void kt_stats_finish(struct kt_stats *stats);
/* Adds every launch, and finishes. */
bool kt_stats_of_trace(struct kt_stats *stats, const struct kt_trace *trace,
                       struct kt_error *error);
bool kt_stats_table(const struct kt_stats *stats, const struct kt_trace *trace,
                    struct kt_table *table, struct kt_error *error);
void kt_stats_free(struct kt_stats *stats);
