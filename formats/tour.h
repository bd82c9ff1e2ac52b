/* What the exporters share: a pass over the launches with a progress bar, and tracks on which no
 * two slices cross. */
#pragma once

#include "analyze/raster/lanes.h"
#include "base/file.h"
#include "base/progress.h"

struct kt_tour {
    const struct kt_trace *trace;
    FILE *out;
    int64_t origin_ns; /* the earliest time of the trace */
    const struct kt_launch *launch;
    size_t number; /* as users know the launch */
    struct kt_events events;
    struct kt_progress progress;
    uint64_t done;
};

struct kt_tour kt_tour_begin(const struct kt_trace *trace, FILE *out, const char *activity);
/* Loads each launch and calls `visit`, which fails only when memory runs out. A tour ends early,
 * without an error of its own, once the output has failed. */
bool kt_tour_run(struct kt_tour *tour, bool (*visit)(void *self), void *self,
                 struct kt_error *error);
/* Moves the progress bar past a warp. */
void kt_tour_pass(struct kt_tour *tour, const struct kt_warp *warp);

/* A tick of the launch in hand, on its device's timer. */
static inline int64_t kt_tour_ns(const struct kt_tour *tour, const struct kt_warp *warp,
                                 uint64_t tick)
{
    return (int64_t)((uint64_t)tour->launch->start_ns +
                     (uint64_t)kt_events_whole_ns(&tour->events, warp->clock, tick));
}

/* Whether the launch in hand may have begun before the warps that it holds, or ended after them. */
static inline bool kt_tour_is_sampled(const struct kt_tour *tour)
{
    const struct kt_trace *trace = tour->trace;
    return *trace->processes.items[trace->devices.items[tour->launch->device].process].sampling;
}

/* Whether a span of the launch in hand lies in one of the free lanes of analyze/raster/lanes.h. */
static inline bool kt_tour_is_free_range(const struct kt_tour *tour, size_t index)
{
    const struct kt_span *span = &tour->events.spans.items[index];
    return span->flags & KT_SPAN_FREE && tour->trace->sites.items[span->site].kind == KT_SITE_RANGE;
}

struct kt_placed_activity {
    const struct kt_activity *activity;
    uint32_t lane;
    uint32_t track; /* counts the distinct lanes of all streams and threads, from 0 */
};

typedef KT_ARRAY(struct kt_placed_activity) kt_placed_activities;

/* Lists the host's timeline track after track, each by start. Fails only without memory. */
bool kt_tour_place_activities(const struct kt_trace *trace, kt_placed_activities *placed);
/* "GPU 0 stream 7" or "thread 4312". */
struct kt_label kt_tour_activity_track(const struct kt_trace *trace,
                                       const struct kt_activity *activity);
/* "process 4312 (rank 0) on host", as far as that is known. */
struct kt_label kt_tour_process_name(const struct kt_trace *trace, uint32_t process);

/* Appends what `write` prints for a text, so that a name is escaped once and not for every range.
 */
bool kt_tour_render(kt_strings *rendered, void (*write)(FILE *, const char *), const char *text);
bool kt_tour_render_sites(const struct kt_trace *trace, void (*write)(FILE *, const char *),
                          kt_strings *names, kt_strings *files);
/* Writes "notices":[...] */
bool kt_tour_write_json_notices(const struct kt_trace *trace, FILE *out, struct kt_error *error);

enum kt_tour_level {
    KT_TOUR_SM,
    KT_TOUR_BLOCK,
    KT_TOUR_WARP
};

/* Replaces `name` with "SM 3 block 0 warp 2 producer", from the given level down, as far as known.
 */
const char *kt_tour_warp_name(const struct kt_tour *tour, const struct kt_warp *warp,
                              enum kt_tour_level level, struct kt_buffer *name);
/* "ktrace: lost 7 events" */
struct kt_label kt_tour_loss_name(const struct kt_warp *warp);
