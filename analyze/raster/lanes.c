/* A free range takes the first lane whose last range has ended. A warp may have thousands open at
 * once, so the lanes' ends are the leaves of a binary tree in an array (the root is node 1), in
 * which each node holds the earliest end below it. The first free lane is then one descent away.
 * Once every span has its lane, a counting sort groups them. */
#include "analyze/raster/lanes.h"

#include <string.h>

static uint32_t count_depths(const struct kt_trace *trace, const struct kt_span *spans,
                             uint32_t count)
{
    uint32_t depths = 0;
    for (uint32_t i = 0; i < count; i++)
        if (!(spans[i].flags & KT_SPAN_FREE) &&
            trace->sites.items[spans[i].site].kind == KT_SITE_RANGE)
            depths = KT_MAX(depths, (uint32_t)spans[i].depth + 1);
    return depths;
}

static void update_node(uint64_t *tree, size_t node)
{
    tree[node] = KT_MIN(tree[2 * node], tree[2 * node + 1]);
}

/* Doubles the tree. Lanes not yet in use ended at tick 0. */
static bool add_free_lanes(struct kt_lanes *lanes)
{
    size_t old_leaves = lanes->free_ends.count / 2, leaves = KT_MAX(2 * old_leaves, 1);
    if (!kt_array_resize(&lanes->free_ends, 2 * leaves))
        return false;
    uint64_t *tree = lanes->free_ends.items;
    memcpy(tree + leaves, tree + old_leaves, old_leaves * sizeof *tree);
    for (size_t node = leaves - 1; node; node--)
        update_node(tree, node);
    return true;
}

/* The first lane that is free by the span's start; KT_NONE without memory. */
static uint32_t take_free_lane(struct kt_lanes *lanes, const struct kt_span *span)
{
    uint64_t start = kt_span_start(span);
    bool all_busy = !lanes->free_ends.count || lanes->free_ends.items[1] > start;
    if (all_busy && !add_free_lanes(lanes))
        return KT_NONE;
    uint64_t *tree = lanes->free_ends.items;
    size_t leaves = lanes->free_ends.count / 2;
    size_t node = 1;
    while (node < leaves)
        node = tree[2 * node] <= start ? 2 * node : 2 * node + 1;
    uint32_t lane = (uint32_t)(node - leaves);
    tree[node] = kt_span_end(span);
    for (node /= 2; node; node /= 2)
        update_node(tree, node);
    lanes->free_count = KT_MAX(lanes->free_count, lane + 1);
    return lane;
}

static bool group_by_lane(struct kt_lanes *lanes, const struct kt_warp *warp, uint32_t depths,
                          bool has_marks)
{
    uint32_t mark_lane = depths + lanes->free_count;
    uint32_t first = 0;
    if (!kt_array_resize(&lanes->lanes, (size_t)mark_lane + has_marks))
        return false;
    if (!kt_array_resize(&lanes->spans, warp->span_count))
        return false;
    kt_array_each (lane, &lanes->lane_of) {
        *lane = KT_MIN(*lane, mark_lane);
        lanes->lanes.items[*lane].count++;
    }
    for (uint32_t i = 0; i < lanes->lanes.count; i++) {
        uint32_t count = lanes->lanes.items[i].count;
        struct kt_lane lane = {.first = first, .kind = KT_LANE_MARKS};
        if (i < depths)
            lane.kind = KT_LANE_PUSHED;
        else if (i < mark_lane)
            lane.kind = KT_LANE_FREE;
        lanes->lanes.items[i] = lane;
        first += count;
    }
    for (uint32_t i = 0; i < warp->span_count; i++) {
        struct kt_lane *lane = &lanes->lanes.items[lanes->lane_of.items[i]];
        lanes->spans.items[lane->first + lane->count++] = warp->first_span + i;
    }
    return true;
}

bool kt_lanes_build(struct kt_lanes *lanes, const struct kt_trace *trace,
                    const struct kt_events *events, const struct kt_warp *warp)
{
    lanes->lanes.count = lanes->spans.count = lanes->lane_of.count = lanes->free_ends.count = 0;
    lanes->free_count = 0;
    if (!warp->span_count)
        return true;
    const struct kt_span *spans = &events->spans.items[warp->first_span];
    uint32_t depths = count_depths(trace, spans, warp->span_count);
    bool has_marks = false;
    for (uint32_t i = 0; i < warp->span_count; i++) {
        uint32_t lane = spans[i].depth;
        if (trace->sites.items[spans[i].site].kind == KT_SITE_MARK) {
            has_marks = true;
            lane = KT_NONE;
        } else if (spans[i].flags & KT_SPAN_FREE) {
            lane = take_free_lane(lanes, &spans[i]);
            if (lane == KT_NONE)
                return false;
            lane += depths;
        }
        if (!kt_array_push(&lanes->lane_of, lane))
            return false;
    }
    return group_by_lane(lanes, warp, depths, has_marks);
}

uint32_t kt_lanes_seek(const struct kt_lanes *lanes, const struct kt_lane *lane,
                       const struct kt_events *events, double tick)
{
    uint32_t low = 0, high = lane->count;
    while (low < high) {
        uint32_t middle = low + (high - low) / 2;
        uint32_t span = lanes->spans.items[lane->first + middle];
        if ((double)kt_span_end(&events->spans.items[span]) < tick)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

void kt_lanes_free(struct kt_lanes *lanes)
{
    kt_array_free(&lanes->lanes);
    kt_array_free(&lanes->spans);
    kt_array_free(&lanes->lane_of);
    kt_array_free(&lanes->free_ends);
}
