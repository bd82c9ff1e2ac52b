/* The shape of a launch, and which of its warps record. */
#pragma once

#include "capture/spool/spool.h"

struct kt_shape {
    uint32_t grid[3], block[3];
    uint32_t cluster[3]; /* zeroes unless the launch gives it */
    uint32_t dynamic_shared;
};

/* The warps that record: in a block, and in all. The latter is UINT64_MAX if blocks are more than
 * the device code can number. */
uint32_t kt_shape_block_warps(const uint32_t block[3], const struct kt_sampling *sampling);
uint64_t kt_shape_warps(const struct kt_shape *shape, const struct kt_sampling *sampling);
/* Whether the launch may have KTRACE_HANDOVER_LINEAR. */
bool kt_shape_is_linear(const struct kt_shape *shape, const struct kt_sampling *sampling);
/* The lanes of the warp that has this index among those that record. */
uint32_t kt_shape_lanes(const uint32_t block[3], const struct kt_sampling *sampling,
                        uint32_t index);
/* Whether some warps are left out. */
bool kt_sampling_chooses(const struct kt_sampling *sampling);
