/* A track with many spans gets a pyramid: its cells at levels 0, 1, 2 and so on, each packed into
 * 32 bits. The pyramid goes only as deep as cells are still crowded, so it is a small part of the
 * size of the spans. It is built in tiles: the deepest level of a tile is drawn from the spans, and
 * each level above by joining pairs of cells.
 *
 * A frame takes a cell from the pyramid where that has it. It draws the other cells from the spans,
 * of which there are few by then. */
#include "analyze/raster/timeline.h"

#include <math.h>

enum {
    MEMBER_RUN = 64,
    FEWEST_SUMMED = 256, /* spans in a track that has a pyramid */
    /* A level is summed up if a warp has this many spans in a cell, on average. */
    SPANS_PER_CELL = 16,
    SPANS_PER_SHARED_CELL = 2,
    MAX_LEVELS = 28,
    TILE_CELLS = 1024
};

/* A summary is a site, a percentage and flags in 32 bits. */
enum {
    SITE_MASK = KT_MAX_SITES,
    SHARE_SHIFT = 20,
    SHARE_MASK = 127,
    HAS_SITE = 1 << 27,
    IS_SPARSE = 1 << 28,
    IS_CROWDED = 1 << 29,
    IS_LOST = 1 << 30
};

static uint32_t pack(struct kt_cell_summary cell)
{
    uint32_t summary = (uint32_t)(cell.share * 100 + 0.5F) << SHARE_SHIFT;
    if (cell.site < KT_LOST)
        summary |= cell.site | HAS_SITE;
    if (cell.sparse)
        summary |= IS_SPARSE;
    if (cell.crowded)
        summary |= IS_CROWDED;
    if (cell.lost)
        summary |= IS_LOST;
    return summary;
}

static uint32_t site_of(uint32_t summary)
{
    if (summary & HAS_SITE)
        return summary & SITE_MASK;
    if (summary & IS_SPARSE)
        return KT_UNCOVERED;
    return summary & IS_LOST ? KT_LOST : KT_NONE;
}

static struct kt_cell_summary unpack(uint32_t summary, float warps)
{
    return (struct kt_cell_summary){.site = site_of(summary),
                                    .share = (float)(summary >> SHARE_SHIFT & SHARE_MASK) / 100,
                                    .warps = warps,
                                    .sparse = summary & IS_SPARSE,
                                    .crowded = summary & IS_CROWDED,
                                    .lost = summary & IS_LOST,
                                    .left = KT_NONE,
                                    .right = KT_NONE,
                                    .right_span = KT_NONE};
}

double kt_timeline_cell_ns(const struct kt_timeline *timeline, unsigned level)
{
    return ldexp(timeline->end_ns / (double)timeline->width, -(int)level);
}

struct kt_interval kt_timeline_life(const struct kt_timeline *timeline, uint32_t warp)
{
    const struct kt_events *events = timeline->scene.events;
    const struct kt_warp *life = &events->warps.items[warp];
    return (struct kt_interval){kt_events_ns(events, life->clock, life->start),
                                kt_events_ns(events, life->clock, life->end)};
}

static struct kt_interval joined(struct kt_interval a, struct kt_interval b)
{
    return (struct kt_interval){fmin(a.start_ns, b.start_ns), fmax(a.end_ns, b.end_ns)};
}

bool kt_timeline_open(struct kt_timeline *timeline, const struct kt_trace *trace,
                      const struct kt_launch *launch, const struct kt_events *events,
                      const bool *shown)
{
    kt_timeline_free(timeline);
    if (!kt_scene_build(&timeline->scene, trace, events, shown))
        return false;
    timeline->end_ns = fmax((double)launch->duration_ns, 1);
    for (uint32_t i = 0; i < events->warps.count; i++) {
        uint32_t role = kt_roles_of_warp(&timeline->roles, trace, launch->kernel, events,
                                         &events->warps.items[i]);
        if (role == KT_NONE)
            return false;
        if (!kt_array_push(&timeline->warp_roles, role))
            return false;
        timeline->end_ns = fmax(timeline->end_ns, kt_timeline_life(timeline, i).end_ns);
    }
    /* A mark at the very end must fall inside the last cell. */
    timeline->end_ns *= 1 + 1e-9;
    return kt_roles_name(&timeline->roles, trace);
}

uint32_t kt_timeline_key(const struct kt_timeline *timeline, enum kt_grouping grouping,
                         uint32_t warp)
{
    const struct kt_warp *known = &timeline->scene.events->warps.items[warp];
    if (grouping == KT_GROUP_BY_SM)
        return known->sm == KT_NO_SM ? KT_NONE : known->sm;
    return grouping == KT_GROUP_BY_BLOCK ? known->block : timeline->warp_roles.items[warp];
}

static int compare_members(const void *left, const void *right, void *context)
{
    const struct kt_timeline *timeline = context;
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    int order = KT_COMPARE(kt_timeline_key(timeline, timeline->grouping, a),
                           kt_timeline_key(timeline, timeline->grouping, b));
    return order ? order : KT_COMPARE(a, b);
}

static bool form_groups(struct kt_timeline *timeline)
{
    uint32_t count = (uint32_t)timeline->scene.events->warps.count;
    timeline->groups.count = 0;
    timeline->whole.count = count;
    if (!kt_array_resize(&timeline->members, count))
        return false;
    if (!kt_array_resize(&timeline->member_times, (size_t)count / MEMBER_RUN + 1))
        return false;
    for (uint32_t i = 0; i < count; i++)
        timeline->members.items[i] = i;
    if (count)
        qsort_r(timeline->members.items, count, sizeof(uint32_t), compare_members, timeline);
    for (uint32_t i = 0; i < count; i++) {
        uint32_t warp = timeline->members.items[i];
        uint32_t key = kt_timeline_key(timeline, timeline->grouping, warp);
        struct kt_interval life = kt_timeline_life(timeline, warp);
        struct kt_interval *run = &timeline->member_times.items[i / MEMBER_RUN];
        *run = i % MEMBER_RUN ? joined(*run, life) : life;
        if (i == 0 || timeline->groups.items[timeline->groups.count - 1].key != key) {
            if (!kt_array_push(&timeline->groups, (struct kt_group){key, i, 0, KT_NONE}))
                return false;
        }
        timeline->groups.items[timeline->groups.count - 1].count++;
    }
    return true;
}

static struct kt_group *group_of(struct kt_timeline *timeline, struct kt_timeline_track track)
{
    return track.group == KT_NONE ? &timeline->whole : &timeline->groups.items[track.group];
}

static uint32_t *pyramid_of(struct kt_timeline *timeline, struct kt_timeline_track track)
{
    if (track.warp == KT_NONE)
        return &group_of(timeline, track)->pyramid;
    if (track.lane == KT_INNERMOST)
        return &timeline->warp_pyramids.items[track.warp];
    return &timeline->lane_pyramids
                .items[timeline->scene.first_lanes.items[track.warp] + track.lane];
}

static void add_track(struct kt_timeline *timeline, struct kt_timeline_track track)
{
    struct kt_raster *raster = &timeline->raster;
    if (track.warp != KT_NONE) {
        kt_raster_add(raster, &timeline->scene, track.warp, track.lane);
        return;
    }
    const struct kt_group *group = group_of(timeline, track);
    double from = raster->window.first * raster->window.cell_ns;
    double to = from + (double)raster->window.count * raster->window.cell_ns;
    for (size_t i = group->first; i < (size_t)group->first + group->count; i++) {
        const struct kt_interval *run = &timeline->member_times.items[i / MEMBER_RUN];
        if (run->end_ns < from || run->start_ns > to)
            i |= MEMBER_RUN - 1; /* to the run's last member */
        else
            kt_raster_add(raster, &timeline->scene, timeline->members.items[i], KT_INNERMOST);
    }
}

static void read_spans(struct kt_timeline *timeline, struct kt_timeline_track track, unsigned level,
                       int64_t first, size_t count)
{
    kt_raster_reset(&timeline->raster,
                    (struct kt_window){kt_timeline_cell_ns(timeline, level), (double)first, count});
    add_track(timeline, track);
}

/* What reading all of a track would take. */
struct bulk {
    struct kt_interval time;
    double spans, life_ns;
};

static struct bulk bulk_of(struct kt_timeline *timeline, struct kt_timeline_track track)
{
    if (track.warp != KT_NONE) {
        struct kt_interval life = kt_timeline_life(timeline, track.warp);
        uint32_t spans = track.lane == KT_INNERMOST
                             ? timeline->scene.events->warps.items[track.warp].span_count
                             : kt_scene_lane(&timeline->scene, track.warp, track.lane)->count;
        return (struct bulk){life, spans + 1.0, life.end_ns - life.start_ns};
    }
    const struct kt_group *group = group_of(timeline, track);
    struct bulk all = {.time = {timeline->end_ns, 0}};
    for (uint32_t i = group->first; i < group->first + group->count; i++) {
        track.warp = timeline->members.items[i];
        struct bulk one = bulk_of(timeline, track);
        all = (struct bulk){joined(all.time, one.time), all.spans + one.spans,
                            all.life_ns + one.life_ns};
    }
    return all;
}

/* Decides which cells and how many levels a track's pyramid has. No levels means that it needs
 * none. */
static struct kt_pyramid plan_pyramid(struct kt_timeline *timeline, struct kt_timeline_track track)
{
    struct bulk bulk = bulk_of(timeline, track);
    if (bulk.spans < FEWEST_SUMMED)
        return (struct kt_pyramid){0};
    bool shared = track.warp == KT_NONE;
    double cell_ns = kt_timeline_cell_ns(timeline, 0), last = (double)timeline->width - 1;
    double first = fmin(fmax(floor(bulk.time.start_ns / cell_ns), 0), last);
    double count = fmax(fmin(floor(bulk.time.end_ns / cell_ns), last) - first, 0) + 1;
    /* Level 0 is worth summing up if the track has at least this many spans. */
    double least_spans = fmax(count * SPANS_PER_CELL, bulk.life_ns / cell_ns * SPANS_PER_CELL);
    if (shared)
        least_spans =
            fmax(count * SPANS_PER_CELL * 2, bulk.life_ns / cell_ns * SPANS_PER_SHARED_CELL);
    struct kt_pyramid pyramid = {
        .first = (uint32_t)first,
        .count = (uint32_t)count,
        .first_summary = timeline->summaries.count,
        .first_crowd = shared ? timeline->crowds.count : SIZE_MAX,
    };
    while (pyramid.levels < MAX_LEVELS && ldexp(least_spans, (int)pyramid.levels) <= bulk.spans)
        pyramid.levels++;
    /* The whole launch is only ever shown whole. */
    if (shared && (track.group == KT_NONE || !pyramid.levels))
        pyramid.levels = 1;
    return pyramid;
}

/* The cells of all levels above this one. */
static size_t level_offset(const struct kt_pyramid *pyramid, unsigned level)
{
    return ((size_t)pyramid->count << level) - pyramid->count;
}

/* Sums up every level below `count` cells of level 0. */
static void sum_up_tile(struct kt_timeline *timeline, struct kt_timeline_track track,
                        const struct kt_pyramid *pyramid, size_t first, size_t count)
{
    struct kt_raster *raster = &timeline->raster;
    unsigned level = pyramid->levels - 1;
    read_spans(timeline, track, level, (int64_t)((pyramid->first + first) << level),
               count << level);
    for (;; level--) {
        size_t offset = level_offset(pyramid, level) + (first << level);
        for (size_t i = 0; i < raster->cells.count; i++) {
            struct kt_cell_summary sample = kt_raster_sample(raster, i);
            timeline->summaries.items[pyramid->first_summary + offset + i] = pack(sample);
            if (pyramid->first_crowd != SIZE_MAX)
                timeline->crowds.items[pyramid->first_crowd + offset + i] = sample.warps;
        }
        if (!level)
            return;
        kt_raster_halve(raster);
    }
}

static bool sum_up(struct kt_timeline *timeline, struct kt_timeline_track track)
{
    struct kt_pyramid pyramid = plan_pyramid(timeline, track);
    *pyramid_of(timeline, track) = pyramid.levels ? (uint32_t)timeline->pyramids.count : KT_NONE;
    if (!pyramid.levels)
        return true;
    size_t size = level_offset(&pyramid, pyramid.levels);
    if (!kt_array_push(&timeline->pyramids, pyramid))
        return false;
    if (!kt_array_resize(&timeline->summaries, pyramid.first_summary + size))
        return false;
    if (pyramid.first_crowd != SIZE_MAX) {
        if (!kt_array_resize(&timeline->crowds, pyramid.first_crowd + size))
            return false;
    }
    size_t tile = KT_MAX(TILE_CELLS >> (pyramid.levels - 1), 1);
    for (size_t first = 0; first < pyramid.count; first += tile)
        sum_up_tile(timeline, track, &pyramid, first, KT_MIN(tile, pyramid.count - first));
    return !timeline->raster.failed;
}

/* These pyramids do not depend on the grouping. */
static bool sum_up_warps(struct kt_timeline *timeline)
{
    const struct kt_scene *scene = &timeline->scene;
    timeline->pyramids.count = timeline->summaries.count = timeline->crowds.count = 0;
    if (!kt_array_resize(&timeline->warp_pyramids, scene->events->warps.count))
        return false;
    if (!kt_array_resize(&timeline->lane_pyramids, scene->lanes.lanes.count))
        return false;
    for (uint32_t warp = 0; warp < scene->events->warps.count; warp++) {
        if (!sum_up(timeline, (struct kt_timeline_track){KT_NONE, warp, KT_INNERMOST}))
            return false;
        for (uint32_t lane = 0; lane < kt_scene_lane_count(scene, warp); lane++)
            if (!sum_up(timeline, (struct kt_timeline_track){KT_NONE, warp, lane}))
                return false;
    }
    if (!sum_up(timeline, KT_WHOLE_LAUNCH))
        return false;
    timeline->kept_pyramids = timeline->pyramids.count;
    timeline->kept_summaries = timeline->summaries.count;
    timeline->kept_crowds = timeline->crowds.count;
    return true;
}

static bool sum_up_groups(struct kt_timeline *timeline)
{
    timeline->pyramids.count = timeline->kept_pyramids;
    timeline->summaries.count = timeline->kept_summaries;
    timeline->crowds.count = timeline->kept_crowds;
    for (uint32_t group = 0; group < timeline->groups.count; group++)
        if (!sum_up(timeline, (struct kt_timeline_track){group, KT_NONE, KT_INNERMOST}))
            return false;
    return true;
}

static bool build_index(struct kt_timeline *timeline, bool resized)
{
    if (!form_groups(timeline))
        return false;
    if (resized && !sum_up_warps(timeline))
        return false;
    return sum_up_groups(timeline);
}

bool kt_timeline_index(struct kt_timeline *timeline, size_t width, enum kt_grouping grouping)
{
    bool resized = width != timeline->width;
    if (!resized && grouping == timeline->grouping)
        return true;
    timeline->width = width;
    timeline->grouping = grouping;
    if (!build_index(timeline, resized)) {
        timeline->width = 0;
        return false;
    }
    return true;
}

/* Returns whether the pyramid settles a cell. For a single warp it has only the crowded ones. */
static bool look_up(const struct kt_timeline *timeline, const struct kt_pyramid *pyramid,
                    unsigned level, int64_t cell, struct kt_cell_summary *sample)
{
    if (!pyramid || level >= pyramid->levels)
        return false;
    cell -= (int64_t)pyramid->first << level;
    if (cell < 0 || cell >= (int64_t)pyramid->count << level) {
        *sample = unpack(0, 0);
        return true;
    }
    size_t offset = level_offset(pyramid, level) + (size_t)cell;
    bool shared = pyramid->first_crowd != SIZE_MAX;
    *sample = unpack(timeline->summaries.items[pyramid->first_summary + offset],
                     shared ? timeline->crowds.items[pyramid->first_crowd + offset] : 1);
    return shared || sample->crowded;
}

bool kt_timeline_sample(struct kt_timeline *timeline, struct kt_timeline_track track,
                        unsigned level, int64_t first, struct kt_cell_summary *samples,
                        size_t count)
{
    uint32_t index = *pyramid_of(timeline, track);
    const struct kt_pyramid *pyramid = index == KT_NONE ? NULL : &timeline->pyramids.items[index];
    /* Each run of cells that the pyramid does not settle is drawn in one go. */
    for (size_t from = 0, to; from < count; from = to + 1) {
        for (to = from; to < count; to++)
            if (look_up(timeline, pyramid, level, first + (int64_t)to, &samples[to]))
                break;
        if (to > from)
            read_spans(timeline, track, level, first + (int64_t)from, to - from);
        if (timeline->raster.failed)
            return false;
        for (size_t i = from; i < to; i++)
            samples[i] = kt_raster_sample(&timeline->raster, i - from);
    }
    return true;
}

void kt_timeline_measure(struct kt_timeline *timeline, struct kt_timeline_track track,
                         struct kt_interval time)
{
    double length = fmax(time.end_ns - time.start_ns, 1e-6);
    kt_raster_reset(&timeline->raster, (struct kt_window){length, time.start_ns / length, 1});
    add_track(timeline, track);
}

void kt_timeline_free(struct kt_timeline *timeline)
{
    kt_scene_free(&timeline->scene);
    kt_roles_free(&timeline->roles);
    kt_array_free(&timeline->warp_roles);
    kt_array_free(&timeline->groups);
    kt_array_free(&timeline->members);
    kt_array_free(&timeline->member_times);
    kt_array_free(&timeline->lane_pyramids);
    kt_array_free(&timeline->warp_pyramids);
    kt_array_free(&timeline->pyramids);
    kt_array_free(&timeline->summaries);
    kt_array_free(&timeline->crowds);
    kt_raster_free(&timeline->raster);
    *timeline = (struct kt_timeline){0};
}
