/* How many blocks of a kernel fit an SM at once, as the driver's calculator has it with the default
 * shared memory carve-out. Clusters can lower it further. */
#pragma once

#include "model/trace.h"

enum kt_limit {
    KT_LIMIT_WARPS,
    KT_LIMIT_REGISTERS,
    KT_LIMIT_SHARED,
    KT_LIMIT_BLOCKS,
    KT_LIMIT_BARRIERS,
    KT_LIMIT_BOUNDS, /* the block has more threads than the kernel allows */
    KT_LIMITS
};

struct kt_occupancy {
    int64_t blocks;   /* on an SM; KT_UNKNOWN if the registers, the block or the SM are */
    double percent;   /* of the warps that an SM can hold; NaN when unknown */
    bool is_at_most;  /* the kernel's barriers are unknown, and could allow fewer */
    unsigned reached; /* a bit for each kt_limit that allows no more */
};

/* `sm` is a compute capability, such as 90. Unknown shared memory and barriers count as none. */
struct kt_occupancy kt_occupancy_of(const struct kt_resources *resources, uint32_t sm,
                                    int64_t threads, int64_t dynamic_shared);
/* The same, for a launch's own block and GPU. */
struct kt_occupancy kt_launch_occupancy(const struct kt_trace *trace,
                                        const struct kt_launch *launch);
/* "registers+smem"; "" when unknown. */
struct kt_label kt_occupancy_limits(const struct kt_occupancy *occupancy);
