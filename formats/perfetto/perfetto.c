#include "formats/perfetto/perfetto.h"

#include "analyze/lanes.h"
#include "analyze/notices.h"
#include "formats/perfetto/perfetto.pb-c.h"

enum {
    BEGIN = 1,
    END = 2,
    INSTANT = 3
};
enum {
    STATE_CLEARED = 1,
    NEEDS_STATE = 2
};
enum {
    EXPLICIT_ORDER = 3
};

struct writer {
    FILE *out;
    const struct kt_trace *trace;
    struct kt_buffer packet;
    uint64_t track_count;
    int64_t origin_ns;

    const struct kt_launch *launch;
    struct kt_events events;
    struct kt_lanes lanes;
    KT_ARRAY(uint64_t) open_ends; /* in ticks, of the slices open on the track in hand */
};

/* A file is a run of packets, each field 1 of the Trace message. */
static void write_packet(struct writer *writer, Kt__Perfetto__Packet *packet)
{
    struct kt_buffer *bytes = &writer->packet;
    packet->has_sequence_id = true;
    packet->sequence_id = 1;
    size_t size = kt__perfetto__packet__get_packed_size(packet);
    bytes->size = 0;
    kt_buffer_varint(bytes, 1 << 3 | 2);
    kt_buffer_varint(bytes, size);
    if (kt_buffer_reserve(bytes, size))
        fwrite(bytes->bytes, 1,
               bytes->size + kt__perfetto__packet__pack(packet, bytes->bytes + bytes->size),
               writer->out);
}

static void intern_names(struct writer *writer)
{
    Kt__Perfetto__Packet packet = KT__PERFETTO__PACKET__INIT;
    packet.has_sequence_flags = true;
    packet.sequence_flags = STATE_CLEARED;
    write_packet(writer, &packet);
    for (size_t i = 0; i < writer->trace->sites.count; i++) {
        Kt__Perfetto__Name name = KT__PERFETTO__NAME__INIT, *names = &name;
        Kt__Perfetto__Interned interned = KT__PERFETTO__INTERNED__INIT;
        name.has_iid = true;
        name.iid = i + 1;
        name.text = (char *)writer->trace->sites.items[i].name;
        interned.n_event_names = 1;
        interned.event_names = &names;
        packet.sequence_flags = NEEDS_STATE;
        packet.interned = &interned;
        write_packet(writer, &packet);
    }
}

static uint64_t add_track(struct writer *writer, uint64_t parent, uint32_t rank, const char *name)
{
    Kt__Perfetto__Packet packet = KT__PERFETTO__PACKET__INIT;
    Kt__Perfetto__Track track = KT__PERFETTO__TRACK__INIT;
    track.has_uuid = track.has_child_ordering = track.has_sibling_order_rank = true;
    track.uuid = ++writer->track_count;
    track.has_parent_uuid = parent != 0;
    track.parent_uuid = parent;
    track.child_ordering = EXPLICIT_ORDER;
    track.sibling_order_rank = (int32_t)rank;
    track.name = (char *)name;
    packet.track = &track;
    write_packet(writer, &packet);
    return track.uuid;
}

static void write_event(struct writer *writer, uint64_t track, unsigned type, int64_t ns,
                        Kt__Perfetto__Event event)
{
    Kt__Perfetto__Packet packet = KT__PERFETTO__PACKET__INIT;
    event.has_type = event.has_track_uuid = packet.has_timestamp = packet.has_sequence_flags = true;
    event.type = type;
    event.track_uuid = track;
    packet.timestamp = (uint64_t)ns;
    packet.sequence_flags = NEEDS_STATE;
    packet.event = &event;
    write_packet(writer, &packet);
}

static Kt__Perfetto__Event named_event(const char *name)
{
    Kt__Perfetto__Event event = KT__PERFETTO__EVENT__INIT;
    event.name = (char *)name;
    return event;
}

static int64_t time_of(const struct writer *writer, const struct kt_warp *warp, uint64_t tick)
{
    return writer->launch->start_ns - writer->origin_ns +
           kt_events_whole_ns(&writer->events, warp->clock, tick);
}

static void begin_span(struct writer *writer, uint64_t track, const struct kt_warp *warp,
                       uint32_t index)
{
    const struct kt_span *span = &writer->events.spans.items[index];
    const struct kt_site *site = &writer->trace->sites.items[span->site];
    struct kt_label payload =
        kt_payload_show(site->payload_type, kt_events_payload(&writer->events, index));
    Kt__Perfetto__Annotation length = KT__PERFETTO__ANNOTATION__INIT, value = length,
                             *annotations[2];
    Kt__Perfetto__Event event = named_event(NULL);
    event.has_name_iid = true;
    event.name_iid = (uint64_t)span->site + 1;
    event.annotations = annotations;
    if (site->kind == KT_SITE_RANGE &&
        (writer->launch->unit != KT_TICKS_NS || span->flags & KT_SPAN_UNMEASURED)) {
        length.name = span->flags & KT_SPAN_UNMEASURED ? "unmeasured" : "cycles";
        length.has_unsigned_value = true;
        length.unsigned_value = span->flags & KT_SPAN_UNMEASURED ? 1 : kt_span_ticks(span);
        annotations[event.n_annotations++] = &length;
    }
    if (site->payload_type != KT_PAYLOAD_NONE) {
        value.name = "payload";
        value.string_value = payload.text;
        annotations[event.n_annotations++] = &value;
    }
    write_event(writer, track, site->kind == KT_SITE_MARK ? INSTANT : BEGIN,
                time_of(writer, warp, kt_span_start(span)), event);
}

static void end_slices(struct writer *writer, uint64_t track, const struct kt_warp *warp,
                       size_t depth)
{
    while (writer->open_ends.count > depth)
        write_event(writer, track, END,
                    time_of(writer, warp, writer->open_ends.items[--writer->open_ends.count]),
                    named_event(NULL));
}

/* Ties keep the order of the file, so slices go out in the order in which they nest. */
static bool write_nested(struct writer *writer, uint64_t track, const struct kt_warp *warp)
{
    for (uint32_t index = warp->first_span; index < warp->first_span + warp->span_count; index++) {
        const struct kt_span *span = &writer->events.spans.items[index];
        if (span->flags & KT_SPAN_FREE)
            continue;
        end_slices(writer, track, warp, span->depth);
        begin_span(writer, track, warp, index);
        if (writer->trace->sites.items[span->site].kind == KT_SITE_RANGE &&
            !kt_array_push(&writer->open_ends, kt_span_end(span)))
            return false;
    }
    end_slices(writer, track, warp, 0);
    return true;
}

/* An end closes the innermost slice of its track, so ranges that cross need tracks of their own. */
static bool write_warp(struct writer *writer, uint64_t block, const struct kt_warp *warp)
{
    struct kt_label name =
        kt_text_label("warp %u %s", warp->index,
                      warp->role == KT_NONE ? "" : writer->trace->sites.items[warp->role].name);
    uint64_t track = add_track(writer, block, warp->index, name.text);
    if (!write_nested(writer, track, warp) ||
        !kt_lanes_build(&writer->lanes, writer->trace, &writer->events, warp))
        return false;
    kt_array_each (lane, &writer->lanes.lanes) {
        if (lane->kind != KT_LANE_FREE)
            continue;
        track = add_track(writer, block, warp->index, name.text);
        for (uint32_t i = 0; i < lane->count; i++) {
            uint32_t index = writer->lanes.spans.items[lane->first + i];
            begin_span(writer, track, warp, index);
            write_event(writer, track, END,
                        time_of(writer, warp, kt_span_end(&writer->events.spans.items[index])),
                        named_event(NULL));
        }
    }
    if (warp->lost_events) {
        track = add_track(writer, block, warp->index, name.text);
        write_event(writer, track, BEGIN, time_of(writer, warp, warp->kept_until),
                    named_event(kt_text_label("ktrace: lost %s events",
                                              kt_text_count(warp->lost_events).text)
                                    .text));
        write_event(writer, track, END, time_of(writer, warp, warp->end), named_event(NULL));
    }
    return true;
}

static bool write_launch(struct writer *writer, uint64_t root, size_t number)
{
    const struct kt_launch *launch = writer->launch = &writer->trace->launches.items[number];
    char *name =
        kt_text_format("launch %zu: %s", number, writer->trace->kernels.items[launch->kernel].name);
    uint64_t launch_track = add_track(writer, root, (uint32_t)number, name), block_track = 0;
    uint64_t *sm_tracks = calloc(writer->events.clocks.count + 1, sizeof *sm_tracks);
    bool written = name && sm_tracks;
    kt_array_each (warp, &writer->events.warps) {
        if (!written)
            break;
        if (!sm_tracks[warp->clock])
            sm_tracks[warp->clock] =
                add_track(writer, launch_track, warp->sm, kt_text_label("SM %u", warp->sm).text);
        if (!block_track || warp->block != warp[-1].block)
            block_track =
                add_track(writer, sm_tracks[warp->clock], warp->block,
                          kt_text_label("block %s", kt_block_show(launch, warp->block).text).text);
        written = write_warp(writer, block_track, warp);
    }
    free(sm_tracks);
    free(name);
    return written;
}

static bool write_notices(struct writer *writer, struct kt_error *error)
{
    kt_strings notices = {0};
    bool listed = kt_notices(writer->trace, &notices, error);
    kt_array_each (notice, &notices)
        write_event(writer, add_track(writer, 0, 0, *notice), INSTANT, 0, named_event(*notice));
    kt_strings_free(&notices);
    return listed;
}

bool kt_perfetto_write(const struct kt_trace *trace, FILE *out, struct kt_error *error)
{
    struct writer writer = {.out = out, .trace = trace, .origin_ns = INT64_MAX};
    kt_array_each (launch, &trace->launches)
        writer.origin_ns = KT_MIN(writer.origin_ns, launch->start_ns);
    intern_names(&writer);
    bool written = write_notices(&writer, error);
    uint64_t root = add_track(&writer, 0, 1, "ktrace");
    for (size_t i = 0; written && i < trace->launches.count; i++)
        written =
            kt_trace_load(trace, i, &writer.events, error) &&
            ((write_launch(&writer, root, i) && !writer.packet.failed) || kt_fail_memory(error));
    kt_buffer_free(&writer.packet);
    kt_events_free(&writer.events);
    kt_lanes_free(&writer.lanes);
    kt_array_free(&writer.open_ends);
    return written;
}
