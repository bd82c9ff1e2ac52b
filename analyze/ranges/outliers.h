/* The instances of a range that take over five times as long as its median. */
#pragma once

#include "analyze/ranges/stats.h"

struct kt_outliers {
    const struct kt_stats_row *row;
    uint64_t median, count;
    uint64_t excess_ticks; /* what they take beyond the median */
};

/* The statistics must be finished. */
struct kt_outliers kt_outliers_of(const struct kt_stats_row *row);
/* Loads every launch, and gives a row to each chosen range that has outliers. */
bool kt_outlier_table(const struct kt_trace *trace, const bool *chosen, struct kt_table *table,
                      struct kt_error *error);
