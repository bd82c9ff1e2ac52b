/* The loops that become ranges. A probe stands on every edge into and out of one, so that pushes
 * and pops pair up along any path. */
#pragma once

#include "capture/ptx/flow.h"

struct kt_ptx_region {
    /* For any block: the loops around it that are ranges, or KT_NONE. */
    uint32_t spin; /* a loop that only retries a wait: one range for all its turns */
    uint32_t loop; /* an outer loop: a range for each turn */
    /* For the head of a spin, its wait; for that of an outer loop, its branch back. */
    uint32_t wait_statement, loop_statement;
    bool spin_refused, loop_refused;
};

typedef KT_ARRAY(struct kt_ptx_region) kt_ptx_regions;

/* Fills `regions`, by block, with what a kt_auto_level asks for. Fails when memory runs out. */
bool kt_ptx_find_regions(kt_ptx_regions *regions, const struct kt_ptx_flow *flow, uint32_t level);
