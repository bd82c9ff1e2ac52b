#include "analyze/findings/notices.h"
#include "base/json_writer.h"
#include "base/version.h"
#include "formats/chrome/chrome.h"
#include "formats/import/importer.h"
#include "formats/tour.h"
#include "formats/words.h"
#include "model/operation.h"

#include <inttypes.h>
#include <string.h>

struct writer {
    struct kt_tour tour;
    kt_strings names, files; /* of each site, as JSON */
    struct kt_lanes lanes;
    struct kt_buffer text;
    uint64_t pid, tid; /* of the track in hand */
};

/* Microseconds with three decimals, which no double has rounded. */
static void write_time(FILE *out, const char *key, int64_t ns)
{
    ns = KT_MAX(ns, 0);
    fprintf(out, ",\"%s\":%" PRId64 ".%03d", key, ns / 1000, (int)(ns % 1000));
}

/* The writers of events leave `args` open. */
static void begin_metadata(struct writer *writer, const char *what, const char *name)
{
    fprintf(writer->tour.out,
            "%s\n{\"ph\":\"M\",\"name\":\"%s\",\"pid\":%" PRIu64 ",\"tid\":%" PRIu64
            ",\"args\":{\"name\":",
            writer->pid > 1 || writer->tid ? "," : "", what, writer->pid, writer->tid);
    kt_text_write_json(writer->tour.out, name);
}

static void begin_process(struct writer *writer, const char *name)
{
    writer->pid++;
    writer->tid++;
    begin_metadata(writer, "process_name", name);
}

static void begin_thread(struct writer *writer, const char *name)
{
    writer->tid++;
    begin_metadata(writer, "thread_name", name);
}

/* An end before the start makes an instant. The name is the caller's to write. */
static void begin_event(struct writer *writer, int64_t start, int64_t end)
{
    FILE *out = writer->tour.out;
    fprintf(out, ",\n{\"ph\":%s,\"pid\":%" PRIu64 ",\"tid\":%" PRIu64,
            end < start ? "\"i\",\"s\":\"t\"" : "\"X\"", writer->pid, writer->tid);
    write_time(out, "ts", start - writer->tour.origin_ns);
    if (end >= start)
        write_time(out, "dur", end - start);
    fputs(",\"name\":", out);
}

static void write_own_event(struct writer *writer, const char *name, int64_t start, int64_t end)
{
    begin_event(writer, start, end);
    kt_text_write_json(writer->tour.out, name);
    fputs(",\"cat\":\"" KT_CHROME_OWN_CATEGORY "\"}", writer->tour.out);
}

/* A value that JSON or JavaScript has no number for is a string. */
static void write_payload(FILE *out, enum kt_payload_type type, uint64_t bits)
{
    struct kt_label shown = kt_payload_show(type, bits);
    bool is_real = type == KT_PAYLOAD_F32 || type == KT_PAYLOAD_F64;
    bool is_number =
        is_real ? !strchr(shown.text, 'n') : type != KT_PAYLOAD_POINTER && strlen(shown.text) <= 15;
    fprintf(out, is_number ? "\"payload\":%s%s" : "\"payload\":\"%s%s\"", shown.text,
            is_real && !strpbrk(shown.text, ".en") ? ".0" : "");
}

static const char *separate(FILE *out, const char *comma)
{
    fputs(comma, out);
    return ",";
}

static void write_span(struct writer *writer, const struct kt_warp *warp, size_t index)
{
    const struct kt_tour *tour = &writer->tour;
    const struct kt_span *span = &tour->events.spans.items[index];
    const struct kt_site *site = &tour->trace->sites.items[span->site];
    const char *comma = "";
    FILE *out = tour->out;
    begin_event(writer, kt_tour_ns(tour, warp, kt_span_start(span)),
                site->kind == KT_SITE_RANGE ? kt_tour_ns(tour, warp, kt_span_end(span))
                                            : INT64_MIN);
    fprintf(out, "%s,\"args\":{", writer->names.items[span->site]);
    if (span->flags & KT_SPAN_UNMEASURED) {
        comma = separate(out, comma);
        fprintf(out, "\"unmeasured\":\"%s\"", kt_unmeasured_word(span));
    } else if (site->kind == KT_SITE_RANGE && tour->launch->unit != KT_TICKS_NS) {
        comma = separate(out, comma);
        fprintf(out, "\"cycles\":%" PRIu64, kt_span_ticks(span));
    }
    if (site->payload_type != KT_PAYLOAD_NONE) {
        comma = separate(out, comma);
        write_payload(out, site->payload_type, kt_events_payload(&tour->events, index));
    }
    if (*site->file) {
        comma = separate(out, comma);
        fprintf(out, "\"file\":%s,\"line\":%u", writer->files.items[span->site], site->line);
    }
    if (kt_operation_blocks(site->operation))
        fprintf(out, "%s\"wait\":true", comma);
    fputs("}}", out);
}

static void describe_warp(const struct kt_tour *tour, const struct kt_warp *warp)
{
    FILE *out = tour->out;
    fprintf(out, ",\"warp\":%u", warp->index);
    if (warp->block != KT_NONE)
        fprintf(out, ",\"block\":%u", warp->block);
    if (warp->sm != KT_NO_SM)
        fprintf(out, ",\"sm\":%u", warp->sm);
    if (!(warp->flags & (KT_WARP_NO_LIFETIME | KT_WARP_UNCERTAIN)))
        fprintf(out, ",\"start_ns\":%" PRId64 ",\"end_ns\":%" PRId64,
                kt_tour_ns(tour, warp, warp->start) - tour->origin_ns,
                kt_tour_ns(tour, warp, warp->end) - tour->origin_ns);
    if (warp->flags & KT_WARP_CLIPPED)
        fputs(",\"clipped\":true", out);
    if (warp->lost_events)
        fprintf(out, ",\"lost_events\":%" PRIu64 ",\"kept_until_ns\":%" PRId64, warp->lost_events,
                kt_tour_ns(tour, warp, warp->kept_until) - tour->origin_ns);
    if (warp->role != KT_NONE) {
        fputs(",\"role\":", out);
        kt_text_write_json(out, tour->trace->sites.items[warp->role].name);
    }
}

static void write_lane_name(struct writer *writer, const struct kt_warp *warp, uint32_t lane)
{
    begin_thread(writer, kt_tour_warp_name(&writer->tour, warp, KT_TOUR_SM, &writer->text));
    if (!lane)
        describe_warp(&writer->tour, warp);
    fprintf(writer->tour.out, ",\"lane\":%u}}", lane);
}

/* Viewers drop a range that crosses another of its thread, so free ones get threads of their own.
 */
static bool write_warp(struct writer *writer, const struct kt_warp *warp)
{
    const struct kt_tour *tour = &writer->tour;
    uint32_t lanes_written = 0;
    if (!kt_lanes_build(&writer->lanes, tour->trace, &tour->events, warp))
        return false;
    write_lane_name(writer, warp, lanes_written++);
    if (!warp->span_count)
        write_own_event(writer, "ktrace: lifetime", kt_tour_ns(tour, warp, warp->start),
                        kt_tour_ns(tour, warp, warp->end));
    for (size_t i = warp->first_span; i < (size_t)warp->first_span + warp->span_count; i++)
        if (!kt_tour_is_free_range(tour, i))
            write_span(writer, warp, i);
    kt_array_each (lane, &writer->lanes.lanes) {
        if (lane->kind != KT_LANE_FREE)
            continue;
        write_lane_name(writer, warp, lanes_written++);
        for (uint32_t i = 0; i < lane->count; i++)
            write_span(writer, warp, writer->lanes.spans.items[lane->first + i]);
    }
    if (warp->lost_events) {
        write_lane_name(writer, warp, lanes_written);
        write_own_event(writer, kt_tour_loss_name(warp).text,
                        kt_tour_ns(tour, warp, warp->kept_until),
                        kt_tour_ns(tour, warp, warp->end));
    }
    return true;
}

static bool write_launch(void *self)
{
    struct writer *writer = self;
    struct kt_tour *tour = &writer->tour;
    const struct kt_kernel *kernel = &tour->trace->kernels.items[tour->launch->kernel];
    bool cycles_only = tour->launch->unit == KT_TICKS_CYCLES_ONLY;
    writer->text.size = 0;
    kt_buffer_printf(&writer->text, "launch %zu: %s%s", tour->number, kernel->name,
                     cycles_only ? " (1 ns is 1 cycle)" : "");
    if (tour->trace->processes.count > 1)
        kt_buffer_printf(&writer->text, ", %s",
                         kt_tour_process_name(
                             tour->trace, tour->trace->devices.items[tour->launch->device].process)
                             .text);
    begin_process(writer, kt_buffer_text(&writer->text));
    fputs(",\"symbol\":", tour->out);
    kt_text_write_json(tour->out, kernel->symbol);
    int64_t start = tour->launch->start_ns - tour->origin_ns;
    if (kt_tour_is_sampled(tour))
        fprintf(tour->out, ",\"start_ns\":%" PRId64 ",\"end_ns\":%" PRId64, start,
                start + tour->launch->duration_ns);
    if (!tour->launch->losses_unknown)
        fprintf(tour->out, ",\"lost_events\":%" PRIu64, tour->launch->lost_events);
    fprintf(tour->out, ",\"event_count\":%" PRIu64 "%s}}", tour->launch->event_count,
            cycles_only ? ",\"durations_are_cycles\":true" : "");
    kt_array_each (warp, &tour->events.warps) {
        if (!write_warp(writer, warp))
            return false;
        kt_tour_pass(tour, warp);
    }
    return !writer->text.failed;
}

static bool write_notices(struct writer *writer, struct kt_error *error)
{
    kt_strings notices = {0};
    bool listed = kt_notices(writer->tour.trace, &notices, error);
    kt_array_each (notice, &notices) {
        begin_thread(writer, *notice);
        fputs("}}", writer->tour.out);
        write_own_event(writer, *notice, writer->tour.origin_ns, INT64_MIN);
    }
    kt_strings_free(&notices);
    return listed;
}

/* Of the activities, only holds are read back: without them a gap would pass for the program's. */
static void write_hold(struct writer *writer, const struct kt_activity *hold)
{
    begin_event(writer, hold->start_ns, hold->end_ns);
    fprintf(writer->tour.out,
            "\"" KT_HOLD_NAME "\",\"cat\":\"" KT_CHROME_OWN_CATEGORY
            "\",\"args\":{\"held_thread\":%" PRIu64 "}}",
            hold->track);
}

static bool write_activities(struct writer *writer)
{
    const struct kt_trace *trace = writer->tour.trace;
    kt_placed_activities placed = {0};
    bool listed = kt_tour_place_activities(trace, &placed);
    for (size_t i = 0; listed && i < placed.count; i++) {
        const struct kt_placed_activity *item = &placed.items[i];
        const struct kt_activity *activity = item->activity;
        if (!i || activity->device != item[-1].activity->device) {
            begin_process(
                writer,
                kt_tour_process_name(trace, trace->devices.items[activity->device].process).text);
            fputs("}}", writer->tour.out);
        }
        if (!i || item->track != item[-1].track) {
            begin_thread(writer, kt_tour_activity_track(trace, activity).text);
            fputs("}}", writer->tour.out);
        }
        if (activity->kind == KT_ACTIVITY_HOLD)
            write_hold(writer, activity);
        else
            write_own_event(writer, activity->name, activity->start_ns, activity->end_ns);
    }
    kt_array_free(&placed);
    return listed;
}

bool kt_chrome_write(const struct kt_trace *trace, FILE *out, struct kt_error *error)
{
    struct writer writer = {.tour = kt_tour_begin(trace, out, "ktrace: writing Chrome JSON"),
                            .pid = 1};
    fprintf(out,
            KT_CHROME_SIGNATURE "{\"version\":\"" KT_VERSION "\",\"originNs\":\"%" PRId64 "\",",
            writer.tour.origin_ns);
    bool written = kt_tour_write_json_notices(trace, out, error);
    fputs("},\"displayTimeUnit\":\"ns\",\"traceEvents\":[", out);
    begin_metadata(&writer, "process_name", "ktrace");
    fputs("}}", out);
    written = written && write_notices(&writer, error) &&
              ((kt_tour_render_sites(trace, kt_text_write_json, &writer.names, &writer.files) &&
                write_activities(&writer)) ||
               kt_fail_memory(error)) &&
              kt_tour_run(&writer.tour, write_launch, &writer, error);
    fputs("\n]}\n", out);
    kt_strings_free(&writer.names);
    kt_strings_free(&writer.files);
    kt_lanes_free(&writer.lanes);
    kt_buffer_free(&writer.text);
    return written;
}
