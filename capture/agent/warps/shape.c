#include "capture/agent/warps/shape.h"

#include "base/array.h"

enum {
    LANES = 32,
    MAX_BLOCK_WARPS = 32
};

/* It stops short of overflowing. */
static uint64_t volume(const uint32_t shape[3])
{
    uint64_t area = KT_MIN((uint64_t)shape[0] * shape[1], UINT64_C(1) << 32);
    return area * shape[2];
}

static uint32_t chosen_warps(const uint32_t block[3], const struct kt_sampling *sampling)
{
    uint64_t warps = KT_MIN((volume(block) + LANES - 1) / LANES, MAX_BLOCK_WARPS);
    return sampling->warp_mask & (uint32_t)((UINT64_C(1) << warps) - 1);
}

uint32_t kt_shape_block_warps(const uint32_t block[3], const struct kt_sampling *sampling)
{
    return (uint32_t)__builtin_popcount(chosen_warps(block, sampling));
}

uint64_t kt_shape_warps(const struct kt_shape *shape, const struct kt_sampling *sampling)
{
    uint64_t blocks = volume(shape->grid);
    if (blocks > UINT32_MAX)
        return UINT64_MAX;
    if (blocks <= sampling->block_first)
        return 0;
    uint64_t span = KT_MIN(blocks - sampling->block_first, sampling->block_span);
    return ((span - 1) / sampling->block_step + 1) * kt_shape_block_warps(shape->block, sampling);
}

bool kt_sampling_chooses(const struct kt_sampling *sampling)
{
    return sampling->block_first || sampling->block_span != UINT32_MAX ||
           sampling->block_step != 1 || sampling->warp_mask != UINT32_MAX;
}

bool kt_shape_is_linear(const struct kt_shape *shape, const struct kt_sampling *sampling)
{
    if (kt_sampling_chooses(sampling) || shape->block[0] % LANES)
        return false;
    if (volume(shape->grid) != shape->grid[0] || volume(shape->block) != shape->block[0])
        return false;
    return (uint64_t)shape->grid[0] * shape->block[0] <= UINT32_MAX;
}

uint32_t kt_shape_lanes(const uint32_t block[3], const struct kt_sampling *sampling, uint32_t index)
{
    uint32_t chosen = chosen_warps(block, sampling);
    for (index %= kt_shape_block_warps(block, sampling); index; index--)
        chosen &= chosen - 1;
    uint64_t first_thread = (uint64_t)__builtin_ctz(chosen) * LANES;
    return (uint32_t)KT_MIN(volume(block) - first_thread, LANES);
}
