#include "analyze/distribution.h"

#include <math.h>

enum {
    SHORT_VALUES = 1 << 15,
    /* From this many values on, the index of short ones takes no more memory than their spans. */
    MANY_VALUES = SHORT_VALUES / 4
};

/* Returns KT_NONE without memory. */
static uint32_t find_tally(struct kt_distribution *distribution, uint64_t value)
{
    uint32_t at = kt_map_get(&distribution->index, value);
    if (at == KT_NONE) {
        at = (uint32_t)distribution->tallies.count;
        if (!kt_array_push(&distribution->tallies, (struct kt_tally){value, 0}))
            return KT_NONE;
        if (!kt_map_set(&distribution->index, value, at))
            return KT_NONE;
    }
    if (value >= SHORT_VALUES || distribution->count < MANY_VALUES)
        return at;
    /* Without memory for this index, the map alone will do. */
    if (kt_array_resize(&distribution->short_index, SHORT_VALUES))
        distribution->short_index.items[value] = at + 1;
    return at;
}

bool kt_distribution_add(struct kt_distribution *distribution, uint64_t value)
{
    uint32_t at = KT_NONE;
    if (value < distribution->short_index.count)
        at = distribution->short_index.items[value] - 1;
    if (at == KT_NONE)
        at = find_tally(distribution, value);
    if (at == KT_NONE)
        return false;
    distribution->tallies.items[at].count++;
    distribution->min = distribution->count ? KT_MIN(distribution->min, value) : value;
    distribution->max = KT_MAX(distribution->max, value);
    distribution->total += value;
    distribution->count++;
    return true;
}

static int compare_tallies(const void *a, const void *b)
{
    return KT_COMPARE(((const struct kt_tally *)a)->value, ((const struct kt_tally *)b)->value);
}

void kt_distribution_sort(struct kt_distribution *distribution)
{
    kt_array_sort(&distribution->tallies, compare_tallies);
    kt_map_free(&distribution->index);
    kt_array_free(&distribution->short_index);
}

uint64_t kt_distribution_percentile(const struct kt_distribution *distribution, unsigned percent)
{
    uint64_t rank = (distribution->count * percent + 99) / 100, seen = 0;
    kt_array_each (tally, &distribution->tallies) {
        seen += tally->count;
        if (seen >= rank)
            return tally->value;
    }
    return distribution->max;
}

/* The last value of a bin that starts at `low`, such that `left` bins that grow by one factor reach
 * the maximum. */
static uint64_t logarithmic_high(const struct kt_distribution *distribution, uint64_t low,
                                 size_t left)
{
    if (left == 1)
        return distribution->max;
    double growth = pow(((double)distribution->max + 2) / ((double)low + 1), 1 / (double)left);
    uint64_t width = (uint64_t)fmax(1, round(((double)low + 1) * (growth - 1)));
    return low + width - 1;
}

size_t kt_distribution_histogram(const struct kt_distribution *distribution, bool logarithmic,
                                 struct kt_bin *bins, size_t most)
{
    if (!distribution->count || !most)
        return 0;
    const struct kt_tally *tallies = distribution->tallies.items;
    uint64_t linear_width = (distribution->max - distribution->min) / most + 1;
    size_t used = 0, tally = 0;
    for (uint64_t low = distribution->min; low <= distribution->max;) {
        struct kt_bin bin = {.low = low, .high = low + linear_width - 1};
        if (logarithmic)
            bin.high = logarithmic_high(distribution, low, most - used);
        for (; tally < distribution->tallies.count && tallies[tally].value <= bin.high; tally++)
            bin.count += tallies[tally].count;
        bins[used++] = bin;
        low = bin.high + 1;
    }
    return used;
}

void kt_distribution_free(struct kt_distribution *distribution)
{
    kt_array_free(&distribution->tallies);
    kt_map_free(&distribution->index);
    kt_array_free(&distribution->short_index);
}
