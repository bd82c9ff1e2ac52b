#include "analyze/distribution.h"
#include "tests/support/support.h"

static void percentiles_are_exact_and_bins_hold_everything(void **state)
{
    struct kt_distribution squares = {0};
    for (uint64_t i = 200; i > 0; i--)
        assert_true(kt_distribution_add(&squares, i * i));
    kt_distribution_sort(&squares);
    assert_int_equal(kt_distribution_percentile(&squares, 0), 1);
    assert_int_equal(kt_distribution_percentile(&squares, 50), 100 * 100);
    assert_int_equal(kt_distribution_percentile(&squares, 99), 198 * 198);
    for (size_t most = 1; most < 100; most++) {
        struct kt_bin bins[100];
        size_t count = kt_distribution_histogram(&squares, most % 2, bins, most);
        uint64_t held = 0;
        assert_in_range(count, 1, most);
        for (size_t i = 0; i < count; held += bins[i++].count)
            assert_int_equal(bins[i].low, i ? bins[i - 1].high + 1 : 1);
        assert_int_equal(held, 200);
    }
    kt_distribution_free(&squares);
}

int main(void)
{
    return RUN_TESTS(TEST(percentiles_are_exact_and_bins_hold_everything));
}
