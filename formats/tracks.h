/* What the exports for timeline viewers, Perfetto and Chrome JSON, share: the names of tracks, and
 * tracks for the host's timeline on which no two slices cross. */
#pragma once

#include "analyze/raster/lanes.h"
#include "formats/rows.h"

struct kt_placed_activity {
    const struct kt_activity *activity;
    uint32_t lane;  /* among those of its stream or thread */
    uint32_t track; /* counts the distinct lanes of all streams and threads, from 0 */
};

typedef KT_ARRAY(struct kt_placed_activity) kt_placed_activities;

/* Lists the host's timeline track after track, each by start. Fails only without memory. */
bool kt_place_activities(const struct kt_trace *trace, kt_placed_activities *placed);

/* "GPU 0 stream 7" or "thread 4312". */
struct kt_label kt_activity_track_name(const struct kt_trace *trace,
                                       const struct kt_activity *activity);
/* "process 4312 (rank 0) on host", as far as that is known. */
struct kt_label kt_process_track_name(const struct kt_trace *trace, uint32_t process);
/* Replaces `name` with "warp 2 producer", and returns it. `with_place` puts "SM 3 block 0" in
 * front, as far as that is known. */
const char *kt_warp_track_name(const struct kt_rows *rows, const struct kt_warp_row *warp,
                               bool with_place, struct kt_buffer *name);
/* "ktrace: lost 7 events" */
struct kt_label kt_loss_slice_name(const struct kt_warp_row *warp);

/* Whether a span of the launch at hand lies in a KT_LANE_FREE, and so needs a track of its own. */
static inline bool kt_is_free_range(const struct kt_rows *rows, size_t index)
{
    const struct kt_span *span = &rows->events.spans.items[index];
    return span->flags & KT_SPAN_FREE && rows->trace->sites.items[span->site].kind == KT_SITE_RANGE;
}
