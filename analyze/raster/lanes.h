/* Sorts a warp's spans into lanes, for drawing: within a lane no two ranges overlap. Pushed ranges
 * take the lane of their depth, free ranges the lanes after those, and marks a last one. */
#pragma once

#include "model/trace.h"

struct kt_lane {
    uint32_t first, count; /* in `spans` */
    enum {
        KT_LANE_PUSHED,
        KT_LANE_FREE,
        KT_LANE_MARKS
    } kind;
};

/* All zeroes is empty. */
struct kt_lanes {
    KT_ARRAY(struct kt_lane) lanes;
    KT_ARRAY(uint32_t) spans;   /* indices into the events' spans, lane after lane, by start */
    KT_ARRAY(uint32_t) lane_of; /* for each span of the warp */
    /* When each free lane's last range ends, as the leaves of a tree whose nodes hold the least. */
    KT_ARRAY(uint64_t) free_ends;
    uint32_t free_count;
};

/* Replaces the contents of `lanes`, reusing its memory. Fails only when memory runs out. */
bool kt_lanes_build(struct kt_lanes *lanes, const struct kt_trace *trace,
                    const struct kt_events *events, const struct kt_warp *warp);
/* The position within the lane of the first span that ends at `tick` or later, or its count. */
uint32_t kt_lanes_seek(const struct kt_lanes *lanes, const struct kt_lane *lane,
                       const struct kt_events *events, double tick);
void kt_lanes_free(struct kt_lanes *lanes);
