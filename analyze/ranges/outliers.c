#include "analyze/ranges/outliers.h"

enum {
    OUTLIER_FACTOR = 5
};

struct kt_outliers kt_outliers_of(const struct kt_stats_row *row)
{
    struct kt_outliers outliers = {.row = row,
                                   .median = kt_distribution_percentile(&row->ticks, 50)};
    kt_array_each (tally, &row->ticks.tallies) {
        /* A median of 0 only says that the clock is too coarse for this range. */
        if (outliers.median && tally->value > OUTLIER_FACTOR * outliers.median) {
            outliers.count += tally->count;
            outliers.excess_ticks += tally->count * (tally->value - outliers.median);
        }
    }
    return outliers;
}
