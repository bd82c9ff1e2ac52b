#include "formats/tour.h"

#include "analyze/findings/notices.h"
#include "base/json_writer.h"

#include <inttypes.h>

struct kt_tour kt_tour_begin(const struct kt_trace *trace, FILE *out, const char *activity)
{
    struct kt_tour tour = {.trace = trace, .out = out, .origin_ns = INT64_MAX};
    uint64_t total = 0;
    kt_array_each (launch, &trace->launches) {
        tour.origin_ns = KT_MIN(tour.origin_ns, launch->start_ns);
        total += launch->span_count + launch->warp_count;
    }
    kt_array_each (timed, &trace->activities)
        tour.origin_ns = KT_MIN(tour.origin_ns, timed->start_ns);
    tour.origin_ns = tour.origin_ns == INT64_MAX ? 0 : tour.origin_ns;
    tour.progress = kt_progress_begin(activity, total);
    return tour;
}

bool kt_tour_run(struct kt_tour *tour, bool (*visit)(void *self), void *self,
                 struct kt_error *error)
{
    bool visited = true;
    for (size_t i = 0; visited && i < tour->trace->launches.count && !ferror(tour->out); i++) {
        tour->launch = &tour->trace->launches.items[i];
        tour->number = kt_launch_number(tour->trace, i);
        visited = kt_trace_load(tour->trace, i, &tour->events, error) &&
                  (visit(self) || kt_fail_memory(error));
    }
    kt_progress_end(&tour->progress);
    kt_events_free(&tour->events);
    return visited;
}

void kt_tour_pass(struct kt_tour *tour, const struct kt_warp *warp)
{
    kt_progress_update(&tour->progress, tour->done += (uint64_t)warp->span_count + 1);
}

static int compare_sources(const struct kt_activity *a, const struct kt_activity *b)
{
    bool a_is_thread = kt_activity_is_on_thread(a), b_is_thread = kt_activity_is_on_thread(b);
    if (a->device != b->device)
        return KT_COMPARE(a->device, b->device);
    return a_is_thread != b_is_thread ? KT_COMPARE(b_is_thread, a_is_thread)
                                      : KT_COMPARE(a->track, b->track);
}

static int compare_placed(const void *left, const void *right)
{
    const struct kt_placed_activity *first = left, *second = right;
    const struct kt_activity *a = first->activity, *b = second->activity;
    int order = compare_sources(a, b);
    order = order ? order : KT_COMPARE(first->lane, second->lane);
    order = order ? order : KT_COMPARE(a->start_ns, b->start_ns);
    return order ? order : KT_COMPARE(b->end_ns, a->end_ns);
}

static bool choose_lanes(kt_placed_activities *placed)
{
    KT_ARRAY(int64_t) ends = {0};
    bool chosen = true;
    kt_array_each (item, placed) {
        if (item > placed->items && compare_sources(item[-1].activity, item->activity))
            ends.count = 0;
        while (item->lane < ends.count && ends.items[item->lane] > item->activity->start_ns)
            item->lane++;
        chosen = chosen && (item->lane < ends.count || kt_array_push(&ends, 0));
        if (chosen)
            ends.items[item->lane] = item->activity->end_ns;
    }
    kt_array_free(&ends);
    return chosen;
}

bool kt_tour_place_activities(const struct kt_trace *trace, kt_placed_activities *placed)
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
        item->track = item[-1].track + (item[-1].lane != item->lane ||
                                        compare_sources(item[-1].activity, item->activity));
    }
    return true;
}

struct kt_label kt_tour_activity_track(const struct kt_trace *trace,
                                       const struct kt_activity *activity)
{
    int64_t gpu = trace->devices.items[activity->device].ordinal;
    if (kt_activity_is_on_thread(activity))
        return kt_text_label("thread %" PRIu64, activity->track);
    return gpu < 0 ? kt_text_label("stream %" PRIu64, activity->track)
                   : kt_text_label("GPU %" PRId64 " stream %" PRIu64, gpu, activity->track);
}

struct kt_label kt_tour_process_name(const struct kt_trace *trace, uint32_t process)
{
    const struct kt_process *known = &trace->processes.items[process];
    struct kt_label id = known->pid >= 0              ? kt_text_label(" %" PRId64, known->pid)
                         : trace->processes.count > 1 ? kt_text_label(" #%u", process)
                                                      : (struct kt_label){""};
    struct kt_label rank = known->rank >= 0 ? kt_text_label(" (rank %" PRId64 ")", known->rank)
                                            : (struct kt_label){""};
    return kt_text_label("process%s%s%s%s", id.text, rank.text, *known->host ? " on " : "",
                         known->host);
}

bool kt_tour_render(kt_strings *rendered, void (*write)(FILE *, const char *), const char *text)
{
    char *bytes = NULL;
    size_t size;
    FILE *stream = open_memstream(&bytes, &size);
    if (!stream)
        return false;
    write(stream, text);
    bool whole = !ferror(stream);
    whole = fclose(stream) == 0 && whole;
    return kt_strings_take(rendered, bytes) && whole;
}

bool kt_tour_render_sites(const struct kt_trace *trace, void (*write)(FILE *, const char *),
                          kt_strings *names, kt_strings *files)
{
    kt_array_each (site, &trace->sites)
        if (!kt_tour_render(names, write, site->name) || !kt_tour_render(files, write, site->file))
            return false;
    return true;
}

bool kt_tour_write_json_notices(const struct kt_trace *trace, FILE *out, struct kt_error *error)
{
    kt_strings notices = {0};
    bool listed = kt_notices(trace, &notices, error);
    fputs("\"notices\":[", out);
    kt_array_each (notice, &notices) {
        fputs(notice > notices.items ? "," : "", out);
        kt_text_write_json(out, *notice);
    }
    fputc(']', out);
    kt_strings_free(&notices);
    return listed;
}

const char *kt_tour_warp_name(const struct kt_tour *tour, const struct kt_warp *warp,
                              enum kt_tour_level level, struct kt_buffer *name)
{
    name->size = 0;
    if (level <= KT_TOUR_SM && warp->sm != KT_NO_SM)
        kt_buffer_printf(name, "SM %u ", warp->sm);
    if (level <= KT_TOUR_BLOCK && warp->block != KT_NONE)
        kt_buffer_printf(name, "block %s ", kt_block_show(tour->launch, warp->block).text);
    kt_buffer_printf(name, "%s %u", warp->block == KT_NONE ? "track" : "warp", warp->index);
    if (warp->role != KT_NONE)
        kt_buffer_printf(name, " %s", tour->trace->sites.items[warp->role].name);
    return kt_buffer_text(name);
}

struct kt_label kt_tour_loss_name(const struct kt_warp *warp)
{
    return kt_text_label("ktrace: lost %s event%s", kt_text_count(warp->lost_events).text,
                         kt_text_plural(warp->lost_events));
}
