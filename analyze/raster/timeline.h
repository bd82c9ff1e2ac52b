/* A launch as rows of cells, at any zoom, in time that follows the cells and not the events.
 *
 * At level 0 the launch fills a given number of cells, and each level halves their length. The
 * levels at which a row's cells hold many spans are summed up beforehand; at the others the spans
 * are few, and are read. Either way a sample is exact. */
#pragma once

#include "analyze/raster/raster.h"
#include "model/roles.h"

enum kt_grouping {
    KT_GROUP_BY_SM,
    KT_GROUP_BY_BLOCK,
    KT_GROUP_BY_ROLE,
    KT_GROUPINGS
};

struct kt_group {
    uint32_t key;          /* an SM, a block or an index into the roles; KT_NONE if unknown */
    uint32_t first, count; /* in the members */
    uint32_t pyramid;
};

/* A row: a group's warps together, or one lane of a warp. */
struct kt_timeline_track {
    uint32_t group; /* KT_NONE with no warp either is the whole launch */
    uint32_t warp;  /* or KT_NONE */
    uint32_t lane;  /* or KT_INNERMOST */
};

#define KT_WHOLE_LAUNCH ((struct kt_timeline_track){KT_NONE, KT_NONE, KT_INNERMOST})

struct kt_interval {
    double start_ns, end_ns;
};

/* The levels of a track that are summed up, over the cells of level 0 in which it lives. */
struct kt_pyramid {
    uint32_t first, count, levels;
    size_t first_summary, first_crowd; /* the second is SIZE_MAX for a single warp */
};

/* All zeroes is empty. */
struct kt_timeline {
    struct kt_scene scene;
    double end_ns;
    struct kt_roles roles;
    KT_ARRAY(uint32_t) warp_roles;

    size_t width; /* the cells of level 0; 0 until it is indexed */
    enum kt_grouping grouping;
    KT_ARRAY(struct kt_group) groups;          /* by key */
    KT_ARRAY(uint32_t) members;                /* warps, group after group */
    KT_ARRAY(struct kt_interval) member_times; /* of each run of members, to pass over it */
    struct kt_group whole;

    KT_ARRAY(uint32_t) lane_pyramids, warp_pyramids;
    KT_ARRAY(struct kt_pyramid) pyramids;
    KT_ARRAY(uint32_t) summaries; /* the cells of all pyramids, packed */
    KT_ARRAY(float) crowds;       /* for the cells of groups: how many warps lived in each */
    size_t kept_pyramids, kept_summaries, kept_crowds; /* the counts without those of groups */
    struct kt_raster raster;
};

/* These three fail only when memory runs out. The events and `shown` must outlive the timeline. */
bool kt_timeline_open(struct kt_timeline *timeline, const struct kt_trace *trace,
                      const struct kt_launch *launch, const struct kt_events *events,
                      const bool *shown);
/* Call before sampling. It does nothing if neither argument has changed. */
bool kt_timeline_index(struct kt_timeline *timeline, size_t width, enum kt_grouping grouping);
/* Fills `samples` with `count` cells of a track, from cell `first` of the level on. */
bool kt_timeline_sample(struct kt_timeline *timeline, struct kt_timeline_track track,
                        unsigned level, int64_t first, struct kt_cell_summary *samples,
                        size_t count);
/* Leaves timeline->raster with one cell for this time, by reading every span in it. */
void kt_timeline_measure(struct kt_timeline *timeline, struct kt_timeline_track track,
                         struct kt_interval time);

/* The length of a cell at this level. */
double kt_timeline_cell_ns(const struct kt_timeline *timeline, unsigned level);
/* From a warp's start to its end. */
struct kt_interval kt_timeline_life(const struct kt_timeline *timeline, uint32_t warp);
/* The group's key that a warp would have. */
uint32_t kt_timeline_key(const struct kt_timeline *timeline, enum kt_grouping grouping,
                         uint32_t warp);
void kt_timeline_free(struct kt_timeline *timeline);
