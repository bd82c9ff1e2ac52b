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
