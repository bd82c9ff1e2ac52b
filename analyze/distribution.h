/* Exact order statistics of tick counts, in memory that follows the distinct values only. */
#pragma once

#include "base/array.h"
#include "base/map.h"

/* How often one value was seen. */
struct kt_tally {
    uint64_t value, count;
};

/* All zeroes is empty. Sort after adding values, before asking for a percentile or a histogram. */
struct kt_distribution {
    uint64_t count, total, min, max;
    KT_ARRAY(struct kt_tally) tallies;
    struct kt_map index;
    KT_ARRAY(uint32_t) short_index; /* by value: a tally plus one. Faster, once there are many */
};

struct kt_bin {
    uint64_t low, high; /* both included */
    uint64_t count;
};

/* Fails only without memory. */
bool kt_distribution_add(struct kt_distribution *distribution, uint64_t value);
/* No value may be added afterwards. */
void kt_distribution_sort(struct kt_distribution *distribution);
/* By nearest rank: the smallest value that at least `percent` of the values do not exceed. */
uint64_t kt_distribution_percentile(const struct kt_distribution *distribution, unsigned percent);
/* Fills up to `most` bins from min to max, none narrower than a tick, and returns how many. */
size_t kt_distribution_histogram(const struct kt_distribution *distribution, bool logarithmic,
                                 struct kt_bin *bins, size_t most);
void kt_distribution_free(struct kt_distribution *distribution);
