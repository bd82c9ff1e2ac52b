#include "formats/tracks.h"

#include <inttypes.h>

/* Orders by the stream or thread: device after device, threads first. */
static int compare_sources(const struct kt_activity *a, const struct kt_activity *b)
{
    bool a_is_thread = kt_activity_is_on_thread(a);
    bool b_is_thread = kt_activity_is_on_thread(b);
    if (a->device != b->device)
        return KT_COMPARE(a->device, b->device);
    if (a_is_thread != b_is_thread)
        return KT_COMPARE(b_is_thread, a_is_thread);
    return KT_COMPARE(a->track, b->track);
}

static int compare_placed(const void *left, const void *right)
{
    const struct kt_placed_activity *first = left, *second = right;
    const struct kt_activity *a = first->activity, *b = second->activity;
    int by_source = compare_sources(a, b);
    if (by_source)
        return by_source;
    if (first->lane != second->lane)
        return KT_COMPARE(first->lane, second->lane);
    if (a->start_ns != b->start_ns)
        return KT_COMPARE(a->start_ns, b->start_ns);
    return KT_COMPARE(b->end_ns, a->end_ns);
}

/* Each activity takes the first lane of its source that is free at its start. */
static bool choose_lanes(kt_placed_activities *placed)
{
    KT_ARRAY(int64_t) ends = {0};
    kt_array_each (item, placed) {
        if (item > placed->items && compare_sources(item[-1].activity, item->activity))
            ends.count = 0;
        while (item->lane < ends.count && ends.items[item->lane] > item->activity->start_ns)
            item->lane++;
        if (item->lane < ends.count) {
            ends.items[item->lane] = item->activity->end_ns;
        } else if (!kt_array_push(&ends, item->activity->end_ns)) {
            kt_array_free(&ends);
            return false;
        }
    }
    kt_array_free(&ends);
    return true;
}

bool kt_place_activities(const struct kt_trace *trace, kt_placed_activities *placed)
{
    kt_array_each (activity, &trace->activities)
        if (!kt_array_push(placed, (struct kt_placed_activity){activity, 0, 0}))
            return false;
    kt_array_sort(placed, compare_placed);
    if (!choose_lanes(placed))
        return false;
    kt_array_sort(placed, compare_placed);
    for (size_t i = 1; i < placed->count; i++) {
        struct kt_placed_activity *item = &placed->items[i];
        item->track = item[-1].track;
        if (item[-1].lane != item->lane || compare_sources(item[-1].activity, item->activity))
            item->track++;
    }
    return true;
}

struct kt_label kt_activity_track_name(const struct kt_trace *trace,
                                       const struct kt_activity *activity)
{
    int64_t gpu = trace->devices.items[activity->device].ordinal;
    if (kt_activity_is_on_thread(activity))
        return kt_text_label("thread %" PRIu64, activity->track);
    if (gpu < 0)
        return kt_text_label("stream %" PRIu64, activity->track);
    return kt_text_label("GPU %" PRId64 " stream %" PRIu64, gpu, activity->track);
}

struct kt_label kt_process_track_name(const struct kt_trace *trace, uint32_t process)
{
    const struct kt_process *known = &trace->processes.items[process];
    struct kt_label id = {""}, rank = {""};
    if (known->pid >= 0)
        id = kt_text_label(" %" PRId64, known->pid);
    else if (trace->processes.count > 1)
        id = kt_text_label(" #%u", process);
    if (known->rank >= 0)
        rank = kt_text_label(" (rank %" PRId64 ")", known->rank);
    return kt_text_label("process%s%s%s%s", id.text, rank.text, *known->host ? " on " : "",
                         known->host);
}

const char *kt_warp_track_name(const struct kt_rows *rows, const struct kt_warp_row *warp,
                               bool with_place, struct kt_buffer *name)
{
    name->size = 0;
    if (with_place && warp->sm != KT_UNKNOWN)
        kt_buffer_printf(name, "SM %" PRId64 " ", warp->sm);
    if (with_place && warp->block != KT_UNKNOWN)
        kt_buffer_printf(name, "block %s ",
                         kt_block_show(rows->launch, (uint32_t)warp->block).text);
    kt_buffer_printf(name, "%s %u", warp->block == KT_UNKNOWN ? "track" : "warp", warp->index);
    if (warp->role)
        kt_buffer_printf(name, " %s", warp->role);
    return kt_buffer_text(name);
}

struct kt_label kt_loss_slice_name(const struct kt_warp_row *warp)
{
    return kt_text_label("ktrace: lost %s event%s", kt_text_count(warp->lost_events).text,
                         kt_text_plural(warp->lost_events));
}
