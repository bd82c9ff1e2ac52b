#include "formats/perfetto/perfetto.h"

#include "analyze/findings/notices.h"
#include "analyze/sync/waits.h"
#include "formats/perfetto/counters.h"
#include "formats/tour.h"
#include "formats/words.h"

#include <inttypes.h>
#include <math.h>

/* Counters come before the other tracks of a launch, and the host's timeline before launches. */
enum {
    RANKS_BEFORE = 2
};

struct writer {
    struct kt_tour tour;
    struct kt_export_options options;
    struct kt_packets packets;
    bool *is_wait;                   /* for each site */
    double cycles_per_ns;            /* of the fastest launch; with `cycles` it spaces launches */
    uint64_t first_root;             /* the track of process 0; those of the others follow it */
    KT_ARRAY(uint64_t) clock_starts; /* with `cycles`, the time of each clock's tick 0 */
    KT_ARRAY(uint64_t) groups;       /* the launch's tracks for SMs or roles */
    struct kt_map group_index;
    struct kt_lanes lanes;
    struct kt_buffer name;
    struct kt_counter counter;
};

static uint64_t scale(double ns, double rate)
{
    return (uint64_t)llrint(fmin(fmax(ns * rate, 0), 0x1p61));
}

/* `ns` is on a device's timer. */
static uint64_t place(const struct writer *writer, int64_t ns)
{
    uint64_t passed =
        (uint64_t)KT_MAX(ns, writer->tour.origin_ns) - (uint64_t)writer->tour.origin_ns;
    return writer->options.cycles ? scale((double)passed, writer->cycles_per_ns) : passed;
}

static uint64_t time_of(const struct writer *writer, const struct kt_warp *warp, uint64_t tick)
{
    return writer->options.cycles ? writer->clock_starts.items[warp->clock] + tick
                                  : place(writer, kt_tour_ns(&writer->tour, warp, tick));
}

static double clock_rate(const struct kt_launch *launch)
{
    return launch->clock_khz > 0 ? (double)launch->clock_khz / 1e6 : 1;
}

static bool place_clocks(struct writer *writer)
{
    const struct kt_tour *tour = &writer->tour;
    writer->clock_starts.count = 0;
    for (uint32_t clock = 0; clock < tour->events.clocks.count; clock++) {
        uint64_t start = place(writer, tour->launch->start_ns) +
                         scale(kt_events_ns(&tour->events, clock, 0), clock_rate(tour->launch));
        if (!kt_array_push(&writer->clock_starts, start))
            return false;
    }
    return true;
}

static void write_own_slice(struct writer *writer, struct kt_slice slice, uint64_t start,
                            uint64_t end)
{
    kt_packets_begin(&writer->packets, start, &slice);
    kt_packets_end(&writer->packets, end);
}

static void begin_span(struct writer *writer, const struct kt_warp *warp, size_t index)
{
    const struct kt_tour *tour = &writer->tour;
    const struct kt_span *span = &tour->events.spans.items[index];
    const struct kt_site *site = &tour->trace->sites.items[span->site];
    struct kt_slice slice = {.site = span->site, .is_instant = site->kind == KT_SITE_MARK};
    if (span->flags & KT_SPAN_UNMEASURED)
        slice.arguments[slice.argument_count++] = (struct kt_slice_argument){
            KT_ARGUMENT_UNMEASURED, KT_PAYLOAD_NONE, 0, kt_unmeasured_word(span)};
    else if (!slice.is_instant && tour->launch->unit != KT_TICKS_NS)
        slice.arguments[slice.argument_count++] = (struct kt_slice_argument){
            KT_ARGUMENT_CYCLES, KT_PAYLOAD_U64, kt_span_ticks(span), NULL};
    if (site->payload_type != KT_PAYLOAD_NONE)
        slice.arguments[slice.argument_count++] = (struct kt_slice_argument){
            KT_ARGUMENT_PAYLOAD, site->payload_type, kt_events_payload(&tour->events, index), NULL};
    kt_packets_begin(&writer->packets, time_of(writer, warp, kt_span_start(span)), &slice);
}

/* Order is decided in ticks, before rounding can make ties. */
static void write_nested(struct writer *writer, const struct kt_warp *warp)
{
    const struct kt_tour *tour = &writer->tour;
    const struct kt_span *open[KT_MAX_DEPTH + 1];
    size_t depth = 0;
    for (size_t i = warp->first_span; i < (size_t)warp->first_span + warp->span_count; i++) {
        const struct kt_span *span = &tour->events.spans.items[i];
        if (kt_tour_is_free_range(tour, i))
            continue;
        while (depth &&
               (open[depth - 1]->depth >= span->depth ||
                kt_span_end(open[depth - 1]) < kt_span_start(span)) &&
               (kt_span_end(open[depth - 1]) <= kt_span_start(span) || depth > KT_MAX_DEPTH))
            kt_packets_end(&writer->packets, time_of(writer, warp, kt_span_end(open[--depth])));
        begin_span(writer, warp, i);
        if (tour->trace->sites.items[span->site].kind == KT_SITE_RANGE && depth <= KT_MAX_DEPTH)
            open[depth++] = span;
    }
    while (depth)
        kt_packets_end(&writer->packets, time_of(writer, warp, kt_span_end(open[--depth])));
}

static void write_free_lane(struct writer *writer, const struct kt_warp *warp,
                            const struct kt_lane *lane)
{
    for (uint32_t i = 0; i < lane->count; i++) {
        uint32_t index = writer->lanes.spans.items[lane->first + i];
        begin_span(writer, warp, index);
        kt_packets_end(&writer->packets,
                       time_of(writer, warp, kt_span_end(&writer->tour.events.spans.items[index])));
    }
}

/* An end closes the innermost slice of its track, so ranges that cross need tracks of their own.
 * Perfetto draws siblings of one name as one track. */
static bool write_warp(struct writer *writer, const struct kt_warp *warp, uint64_t parent)
{
    const struct kt_tour *tour = &writer->tour;
    bool by_role = writer->options.by_role;
    if (!kt_lanes_build(&writer->lanes, tour->trace, &tour->events, warp))
        return false;
    struct kt_perfetto_track track = {
        .parent = parent,
        .rank = by_role ? (uint32_t)(warp - tour->events.warps.items) : warp->index,
        .name = kt_tour_warp_name(tour, warp, by_role ? KT_TOUR_SM : KT_TOUR_WARP, &writer->name),
        .slice_count = KT_MAX(warp->span_count, 1)};
    kt_packets_track(&writer->packets, track);
    write_nested(writer, warp);
    if (!warp->span_count)
        write_own_slice(writer, (struct kt_slice){.name = "ktrace: lifetime"},
                        time_of(writer, warp, warp->start), time_of(writer, warp, warp->end));
    kt_array_each (lane, &writer->lanes.lanes) {
        if (lane->kind == KT_LANE_FREE) {
            track.slice_count = lane->count;
            kt_packets_track(&writer->packets, track);
            write_free_lane(writer, warp, lane);
        }
    }
    if (warp->lost_events) {
        track.slice_count = 1;
        kt_packets_track(&writer->packets, track);
        write_own_slice(writer, (struct kt_slice){.name = kt_tour_loss_name(warp).text},
                        time_of(writer, warp, warp->kept_until), time_of(writer, warp, warp->end));
    }
    return true;
}

/* The track of a warp's SM or role. Returns 0 without memory. */
static uint64_t find_group(struct writer *writer, const struct kt_warp *warp, uint64_t launch)
{
    const struct kt_site *role =
        warp->role == KT_NONE ? NULL : &writer->tour.trace->sites.items[warp->role];
    bool by_role = writer->options.by_role;
    if (!by_role && warp->sm == KT_NO_SM)
        return launch;
    uint32_t key = !by_role ? warp->sm : role ? role->label : KT_MAX_SITES;
    uint32_t index = kt_map_get(&writer->group_index, key);
    if (index != KT_NONE)
        return writer->groups.items[index];
    struct kt_label sm = kt_text_label("SM %u", warp->sm);
    uint64_t track =
        kt_packets_track(&writer->packets, (struct kt_perfetto_track){launch, RANKS_BEFORE + key,
                                                                      !by_role ? sm.text
                                                                      : role   ? role->name
                                                                               : "no role",
                                                                      .is_parent = true});
    return kt_map_set(&writer->group_index, key, (uint32_t)writer->groups.count) &&
                   kt_array_push(&writer->groups, track)
               ? track
               : 0;
}

static bool write_warps(struct writer *writer, uint64_t launch)
{
    struct kt_tour *tour = &writer->tour;
    uint64_t block = 0;
    writer->groups.count = 0;
    kt_map_free(&writer->group_index);
    kt_array_each (warp, &tour->events.warps) {
        uint64_t group = find_group(writer, warp, launch);
        if (writer->options.by_role || warp->block == KT_NONE) {
            block = group;
        } else if (!block || warp->block != warp[-1].block || warp->sm != warp[-1].sm) {
            struct kt_label name =
                kt_text_label("block %s", kt_block_show(tour->launch, warp->block).text);
            block = kt_packets_track(
                &writer->packets,
                (struct kt_perfetto_track){group, warp->block, name.text, .is_parent = true});
        }
        if (!group || !write_warp(writer, warp, block))
            return false;
        kt_tour_pass(tour, warp);
    }
    return true;
}

/* Waits within waits count once. A free range need not hold its warp up, and does not count. */
static bool count_waits(struct writer *writer, const struct kt_warp *warp)
{
    uint64_t counted = 0;
    bool found = false;
    for (size_t i = warp->first_span; i < (size_t)warp->first_span + warp->span_count; i++) {
        const struct kt_span *span = &writer->tour.events.spans.items[i];
        if (!writer->is_wait[span->site] || span->flags & KT_SPAN_FREE ||
            kt_span_end(span) <= counted)
            continue;
        kt_counter_add(&writer->counter,
                       time_of(writer, warp, KT_MAX(kt_span_start(span), counted)),
                       time_of(writer, warp, kt_span_end(span)));
        counted = kt_span_end(span);
        found = true;
    }
    return found;
}

static void write_counter(struct writer *writer, uint64_t launch, uint32_t rank, const char *what)
{
    const struct kt_counter *counter = &writer->counter;
    bool in_cycles = writer->options.cycles || writer->tour.launch->unit == KT_TICKS_CYCLES_ONLY;
    struct kt_label name = kt_text_label("%s (mean over %" PRIu64 " %s)", what, counter->step,
                                         in_cycles ? "cycles" : "ns");
    kt_packets_track(&writer->packets,
                     (struct kt_perfetto_track){launch, rank, name.text,
                                                counter->step_count / 2 + 1, true, false});
    kt_counter_write(counter, &writer->packets);
}

static void write_counters(struct writer *writer, uint64_t launch, uint64_t start, uint64_t end)
{
    const struct kt_events *events = &writer->tour.events;
    bool has_lifetimes = false, has_waits = false;
    kt_counter_begin(&writer->counter, start, end, events->spans.count);
    kt_array_each (warp, &events->warps) {
        kt_counter_add(&writer->counter, time_of(writer, warp, warp->start),
                       time_of(writer, warp, warp->end));
        has_lifetimes = has_lifetimes || !(warp->flags & KT_WARP_NO_LIFETIME);
    }
    write_counter(writer, launch, 0,
                  has_lifetimes ? "resident warps" : "resident warps, by their events");
    kt_counter_begin(&writer->counter, start, end, events->spans.count);
    kt_array_each (warp, &events->warps)
        has_waits = count_waits(writer, warp) || has_waits;
    if (has_waits)
        write_counter(writer, launch, 1, "waiting warps");
}

static void write_launch_slice(struct writer *writer, uint64_t start, uint64_t end)
{
    const struct kt_launch *launch = writer->tour.launch;
    struct kt_label grid = kt_shape_show(launch->grid), block = kt_shape_show(launch->block);
    struct kt_slice slice = {
        .name = kt_buffer_text(&writer->name),
        .arguments = {{KT_ARGUMENT_GRID, KT_PAYLOAD_NONE, 0, grid.text},
                      {KT_ARGUMENT_BLOCK, KT_PAYLOAD_NONE, 0, block.text},
                      {KT_ARGUMENT_START, KT_PAYLOAD_I64, (uint64_t)launch->start_ns, NULL},
                      {KT_ARGUMENT_SYMBOL, KT_PAYLOAD_NONE, 0,
                       writer->tour.trace->kernels.items[launch->kernel].symbol}},
        .argument_count = 4};
    write_own_slice(writer, slice, start, end);
}

static bool write_launch(void *self)
{
    struct writer *writer = self;
    const struct kt_tour *tour = &writer->tour;
    if (writer->options.cycles && !place_clocks(writer))
        return false;
    uint64_t start = UINT64_MAX, end = place(writer, tour->launch->start_ns);
    kt_array_each (warp, &tour->events.warps) {
        start = KT_MIN(start, time_of(writer, warp, warp->start));
        end = KT_MAX(end, time_of(writer, warp, warp->end));
    }
    start = KT_MIN(start, end);
    writer->name.size = 0;
    kt_buffer_printf(&writer->name, "launch %zu: %s", tour->number,
                     tour->trace->kernels.items[tour->launch->kernel].name);
    uint64_t root = writer->first_root + tour->trace->devices.items[tour->launch->device].process;
    uint64_t track =
        kt_packets_track(&writer->packets,
                         (struct kt_perfetto_track){root, RANKS_BEFORE + (uint32_t)tour->number,
                                                    kt_buffer_text(&writer->name), 1, false, true});
    write_launch_slice(writer, start, end);
    write_counters(writer, track, start, end);
    return write_warps(writer, track) && !writer->name.failed;
}

static bool write_roots(struct writer *writer)
{
    const struct kt_trace *trace = writer->tour.trace;
    bool *in_cycles = calloc(trace->processes.count + 1, sizeof *in_cycles);
    if (!in_cycles)
        return false;
    kt_array_each (launch, &trace->launches)
        if (launch->unit == KT_TICKS_CYCLES_ONLY)
            in_cycles[trace->devices.items[launch->device].process] = true;
    for (uint32_t i = 0; i < trace->processes.count; i++) {
        writer->name.size = 0;
        kt_buffer_printf(&writer->name, "%s%s", kt_tour_process_name(trace, i).text,
                         writer->options.cycles || in_cycles[i] ? " (1 ns is 1 cycle)" : "");
        uint64_t track = kt_packets_track(
            &writer->packets,
            (struct kt_perfetto_track){0, i + 1, kt_buffer_text(&writer->name), .is_parent = true});
        writer->first_root = i ? writer->first_root : track;
    }
    free(in_cycles);
    return true;
}

static bool write_activities(struct writer *writer)
{
    const struct kt_trace *trace = writer->tour.trace;
    kt_placed_activities placed = {0};
    bool listed = kt_tour_place_activities(trace, &placed);
    for (size_t i = 0; listed && i < placed.count; i++) {
        const struct kt_placed_activity *item = &placed.items[i];
        const struct kt_activity *activity = item->activity;
        const struct kt_device *device = &trace->devices.items[activity->device];
        struct kt_label name = kt_tour_activity_track(trace, activity);
        if (!i || item->track != item[-1].track)
            kt_packets_track(&writer->packets,
                             (struct kt_perfetto_track){writer->first_root + device->process,
                                                        !kt_activity_is_on_thread(activity),
                                                        name.text, .slice_count = 1});
        struct kt_slice slice = {
            .name = activity->name,
            .arguments = {{KT_ARGUMENT_BYTES, KT_PAYLOAD_U64, activity->bytes, NULL}},
            .argument_count = activity->bytes != 0};
        write_own_slice(writer, slice, place(writer, activity->start_ns),
                        place(writer, activity->end_ns));
    }
    kt_array_free(&placed);
    return listed;
}

/* Each is the name of a track at the top, where it is read without a click. */
static bool write_notices(struct writer *writer, struct kt_error *error)
{
    kt_strings notices = {0};
    bool listed = kt_notices(writer->tour.trace, &notices, error);
    kt_array_each (notice, &notices) {
        kt_packets_track(&writer->packets,
                         (struct kt_perfetto_track){.name = *notice, .slice_count = 1});
        kt_packets_begin(&writer->packets, 0,
                         &(struct kt_slice){.name = *notice, .is_instant = true});
    }
    kt_strings_free(&notices);
    return listed;
}

static bool check_cycles(struct writer *writer, struct kt_error *error)
{
    kt_array_each (launch, &writer->tour.trace->launches) {
        if (writer->options.cycles && launch->unit == KT_TICKS_NS)
            return kt_fail(error, "this trace holds ns but no cycles; leave out --cycles");
        writer->cycles_per_ns = fmax(writer->cycles_per_ns, clock_rate(launch));
    }
    return true;
}

bool kt_perfetto_write(const struct kt_trace *trace, const struct kt_export_options *options,
                       FILE *out, struct kt_error *error)
{
    struct writer writer = {.tour = kt_tour_begin(trace, out, "ktrace: writing for Perfetto"),
                            .options = *options,
                            .packets = {.out = out, .trace = trace},
                            .cycles_per_ns = 1};
    bool written = check_cycles(&writer, error) &&
                   (writer.is_wait = kt_waits_assign(trace, NULL, error)) &&
                   write_notices(&writer, error) &&
                   ((write_roots(&writer) && write_activities(&writer)) || kt_fail_memory(error)) &&
                   kt_tour_run(&writer.tour, write_launch, &writer, error);
    written = (kt_packets_finish(&writer.packets) || kt_fail_memory(error)) && written;
    free(writer.is_wait);
    kt_array_free(&writer.clock_starts);
    kt_array_free(&writer.groups);
    kt_map_free(&writer.group_index);
    kt_lanes_free(&writer.lanes);
    kt_buffer_free(&writer.name);
    return written;
}
