#include "capture/agent/warps/shape.h"
#include "tests/support/random.h"
#include "tests/support/support.h"

static uint32_t volume(const uint32_t shape[3])
{
    return shape[0] * shape[1] * shape[2];
}

/* Visits every warp, and chooses as the prologue does. */
static void check_by_counting(const struct kt_shape *shape, const struct kt_sampling *sampling)
{
    uint32_t threads = volume(shape->block), index = 0;
    for (uint32_t block = 0; block < volume(shape->grid); block++) {
        uint32_t past_first = block - sampling->block_first;
        if (past_first >= sampling->block_span || past_first % sampling->block_step)
            continue;
        for (uint32_t warp = 0; warp * 32 < threads; warp++)
            if (sampling->warp_mask >> warp & 1)
                assert_int_equal(kt_shape_lanes(shape->block, sampling, index++),
                                 KT_MIN(threads - warp * 32, 32));
    }
    assert_int_equal(kt_shape_warps(shape, sampling), index);
}

static uint32_t from_1_to(uint32_t most)
{
    static uint64_t seed = 1;
    return 1 + (uint32_t)(next_random(&seed) % most);
}

static void the_warps_that_record_are_counted_with_their_lanes(void **state)
{
    for (unsigned i = 0; i < 2000; i++) {
        struct kt_shape shape = {.grid = {from_1_to(5), from_1_to(3), from_1_to(2)},
                                 .block = {from_1_to(64), from_1_to(4), from_1_to(4)}};
        struct kt_sampling some = {.block_first = from_1_to(8) - 1,
                                   .block_span = from_1_to(30),
                                   .block_step = from_1_to(4),
                                   .warp_mask = from_1_to(UINT32_MAX)};
        check_by_counting(&shape, &KT_SAMPLING_ALL);
        check_by_counting(&shape, &some);
    }
    check_by_counting(&(struct kt_shape){.grid = {2, 1, 1}, .block = {1024, 1, 1}},
                      &KT_SAMPLING_ALL);
}

static void the_largest_grids_do_not_overflow(void **state)
{
    struct kt_shape shape = {.grid = {INT32_MAX, 2, 1}, .block = {1024, 1, 1}};
    assert_int_equal(kt_shape_warps(&shape, &KT_SAMPLING_ALL), UINT64_C(64) * INT32_MAX);
    shape = (struct kt_shape){.grid = {INT32_MAX, 65535, 65535}, .block = {1, 1, 1}};
    assert_int_equal(kt_shape_warps(&shape, &KT_SAMPLING_ALL), UINT64_MAX);
    shape = (struct kt_shape){.grid = {0, 1, 1}, .block = {32, 1, 1}};
    assert_int_equal(kt_shape_warps(&shape, &KT_SAMPLING_ALL), 0);
}

static void only_whole_warps_along_x_are_linear(void **state)
{
    static const struct kt_shape others[] = {{.grid = {8, 1, 1}, .block = {48, 1, 1}},
                                             {.grid = {8, 2, 1}, .block = {64, 1, 1}},
                                             {.grid = {8, 1, 1}, .block = {64, 1, 2}},
                                             {.grid = {1 << 22, 1, 1}, .block = {1024, 1, 1}}};
    for (size_t i = 0; i < KT_COUNT(others); i++)
        assert_false(kt_shape_is_linear(&others[i], &KT_SAMPLING_ALL));
    struct kt_shape linear = {.grid = {(1 << 22) - 1, 1, 1}, .block = {1024, 1, 1}};
    struct kt_sampling sampling = KT_SAMPLING_ALL;
    assert_true(kt_shape_is_linear(&linear, &sampling));
    sampling.warp_mask = 1;
    assert_false(kt_shape_is_linear(&linear, &sampling));
}

int main(void)
{
    return RUN_TESTS(TEST(the_warps_that_record_are_counted_with_their_lanes),
                     TEST(the_largest_grids_do_not_overflow),
                     TEST(only_whole_warps_along_x_are_linear));
}
