#include "base/json_writer.h"
#include "base/version.h"
#include "formats/iket/iket.h"
#include "formats/import/importer.h"
#include "formats/tour.h"
#include "formats/words.h"
#include "model/operation.h"

#include <inttypes.h>
#include <string.h>

#define AUTOMATIC_COLOUR "4294967295"

struct location {
    uint32_t cta[3], warp, sm;
};

struct name {
    uint32_t index, event_id, range_id;
};

struct writer {
    struct kt_tour tour;
    KT_ARRAY(struct name) names; /* for each site */
    KT_ARRAY(struct location) locations;
    struct kt_map location_index;
    KT_ARRAY(uint32_t) warp_locations; /* of the launch in hand */
    const char *comma;                 /* before the next item of the list in hand */
};

static bool has_own_name(const struct kt_trace *trace, const struct kt_site *site)
{
    return site->kind != KT_SITE_ROLE && site == &trace->sites.items[site->label];
}

/* run-iket's rangeId is the 32-bit FNV-1a of the name. */
static uint32_t hash_name(const char *name)
{
    uint32_t hash = 0x811c9dc5;
    for (; *name; name++)
        hash = (hash ^ (uint8_t)*name) * 0x01000193;
    return hash;
}

static bool number_names(struct writer *writer, const struct kt_trace *trace)
{
    uint32_t count = 0;
    kt_array_each (site, &trace->sites) {
        struct name name = {count, count + 1 + (count + 1 >= KT_IKET_POP_EVENT),
                            hash_name(site->name)};
        if (site->label < writer->names.count)
            name = writer->names.items[site->label];
        count += has_own_name(trace, site);
        if (!kt_array_push(&writer->names, name))
            return false;
    }
    return true;
}

static bool locate_warp(struct writer *writer, const struct kt_warp *warp)
{
    struct location location = {
        {KT_NONE, 0, 0}, warp->index, warp->sm == KT_NO_SM ? KT_NONE : warp->sm};
    if (warp->block != KT_NONE)
        kt_block_coordinates(writer->tour.launch, warp->block, location.cta);
    uint64_t key = kt_hash(&location, sizeof location, 0);
    uint32_t index, next = (uint32_t)writer->locations.count;
    while ((index = kt_map_get(&writer->location_index, key)) != KT_NONE &&
           memcmp(&writer->locations.items[index], &location, sizeof location) != 0)
        key++;
    return (index != KT_NONE || (kt_map_set(&writer->location_index, key, next) &&
                                 kt_array_push(&writer->locations, location))) &&
           kt_array_push(&writer->warp_locations, index == KT_NONE ? next : index);
}

/* A value is written as its bits, in the width of its type. */
static struct kt_label show_payload(enum kt_payload_type type, uint64_t bits)
{
    static const struct {
        enum kt_iket_payload_type code;
        bool is_narrow;
    } forms[KT_PAYLOAD_TYPES] = {
        [KT_PAYLOAD_I32] = {KT_IKET_I32, true},      [KT_PAYLOAD_U32] = {KT_IKET_U32, true},
        [KT_PAYLOAD_I64] = {KT_IKET_I64, false},     [KT_PAYLOAD_U64] = {KT_IKET_U64, false},
        [KT_PAYLOAD_F32] = {KT_IKET_F32, true},      [KT_PAYLOAD_F64] = {KT_IKET_F64, false},
        [KT_PAYLOAD_POINTER] = {KT_IKET_U64, false},
    };
    if (type == KT_PAYLOAD_NONE)
        return (struct kt_label){""};
    return kt_text_label("\"payloadType\":%d,\"payloadVal\":%" PRIu64 ",", forms[type].code,
                         forms[type].is_narrow ? (uint32_t)bits : bits);
}

static void write_range(struct writer *writer, const struct kt_warp *warp, uint32_t location,
                        const struct kt_span *span, const char *payload)
{
    const struct kt_tour *tour = &writer->tour;
    const struct name *name = &writer->names.items[span->site];
    bool is_token = span->flags & KT_SPAN_FREE;
    int64_t start = kt_tour_ns(tour, warp, kt_span_start(span));
    int64_t end = kt_tour_ns(tour, warp, kt_span_end(span));
    if (tour->launch->unit != KT_TICKS_NS && !(span->flags & KT_SPAN_UNMEASURED))
        fprintf(tour->out, "\"cycles\":%" PRIu64 ",", kt_span_ticks(span));
    fprintf(
        tour->out,
        "\"endTs\":%" PRId64 ",\"internalEvents\":[{\"eventId\":%u,%s\"timestamp\":%" PRId64
        "},{\"eventId\":%u,%s\"timestamp\":%" PRId64 "}],%s\"rangeColor\":" AUTOMATIC_COLOUR
        ",\"rangeId\":%u,\"rangeNameIdx\":%u,\"rangeScope\":0,\"rangeType\":%d,\"startTs\":%" PRId64
        ",\"warpLocIdxs\":[%u,%u]",
        end, name->event_id, payload, start, is_token ? name->event_id : KT_IKET_POP_EVENT,
        is_token ? payload : "", end, payload, name->range_id, name->index,
        is_token ? KT_IKET_TOKEN_RANGE : KT_IKET_PUSHED_RANGE, start, location, location);
}

static void write_span(struct writer *writer, const struct kt_warp *warp, size_t index)
{
    const struct kt_tour *tour = &writer->tour;
    const struct kt_span *span = &tour->events.spans.items[index];
    const struct kt_site *site = &tour->trace->sites.items[span->site];
    uint32_t location = writer->warp_locations.items[warp - tour->events.warps.items];
    struct kt_label payload =
        show_payload(site->payload_type, kt_events_payload(&tour->events, index));
    fprintf(tour->out, "%s{", writer->comma);
    writer->comma = ",";
    if (site->kind == KT_SITE_RANGE)
        write_range(writer, warp, location, span, payload.text);
    else
        fprintf(tour->out,
                "\"color\":" AUTOMATIC_COLOUR
                ",\"locIdx\":%u,\"markerNameIdx\":%u,%s\"timestamp\":%" PRId64,
                location, writer->names.items[span->site].index, payload.text,
                kt_tour_ns(tour, warp, kt_span_start(span)));
    if (span->flags & KT_SPAN_UNMEASURED)
        fprintf(tour->out, ",\"unmeasured\":\"%s\"", kt_unmeasured_word(span));
    fprintf(tour->out, ",\"siteIdx\":%u}", (unsigned)span->site);
}

/* What was not measured has lists of its own, or scripts would add it up with the rest. */
static void write_spans(struct writer *writer, const char *key, enum kt_site_kind kind,
                        bool measured)
{
    struct kt_tour *tour = &writer->tour;
    fprintf(tour->out, ",\"%s\":[", key);
    writer->comma = "";
    kt_array_each (warp, &tour->events.warps) {
        for (size_t i = warp->first_span; i < (size_t)warp->first_span + warp->span_count; i++) {
            const struct kt_span *span = &tour->events.spans.items[i];
            if (tour->trace->sites.items[span->site].kind == kind &&
                !(span->flags & KT_SPAN_UNMEASURED) == measured)
                write_span(writer, warp, i);
        }
        if (kind == KT_SITE_RANGE && measured)
            kt_tour_pass(tour, warp);
    }
    fputc(']', tour->out);
}

static void write_lifetimes(struct writer *writer)
{
    const struct kt_tour *tour = &writer->tour;
    FILE *out = tour->out;
    fputs(",\"warpLifetimes\":[", out);
    kt_array_each (warp, &tour->events.warps) {
        ptrdiff_t at = warp - tour->events.warps.items;
        fprintf(out, "%s{\"endTs\":%" PRId64 ",\"locIdx\":%u,\"startTs\":%" PRId64, at ? "," : "",
                kt_tour_ns(tour, warp, warp->end), writer->warp_locations.items[at],
                kt_tour_ns(tour, warp, warp->start));
        if (warp->flags & (KT_WARP_NO_LIFETIME | KT_WARP_UNCERTAIN))
            fputs(",\"onlyOfEvents\":true", out);
        if (warp->flags & KT_WARP_CLIPPED)
            fputs(",\"clipped\":true", out);
        if (warp->lost_events)
            fprintf(out, ",\"lostEvents\":%" PRIu64 ",\"keptUntilTs\":%" PRId64, warp->lost_events,
                    kt_tour_ns(tour, warp, warp->kept_until));
        if (warp->role != KT_NONE) {
            fputs(",\"role\":", out);
            kt_text_write_json(out, tour->trace->sites.items[warp->role].name);
        }
        fputc('}', out);
    }
    fputc(']', out);
}

static void write_launch_facts(const struct kt_tour *tour)
{
    const struct kt_launch *launch = tour->launch;
    FILE *out = tour->out;
    fprintf(
        out,
        "%s{\"blockDimX\":%u,\"blockDimY\":%u,\"blockDimZ\":%u,\"contextId\":%u,\"gridDimX\":%u,"
        "\"gridDimY\":%u,\"gridDimZ\":%u,\"gridId\":%" PRIu64 ",\"kernelName\":",
        launch > tour->trace->launches.items ? "," : "", launch->block[0], launch->block[1],
        launch->block[2], launch->device + 1, launch->grid[0], launch->grid[1], launch->grid[2],
        launch->grid_id);
    kt_text_write_json(out, tour->trace->kernels.items[launch->kernel].symbol);
    fprintf(out, ",\"eventCount\":%" PRIu64, launch->event_count);
    if (!launch->losses_unknown)
        fprintf(out, ",\"lostEvents\":%" PRIu64 ",\"missingWarps\":%" PRIu64, launch->lost_events,
                launch->missing_warps);
    if (kt_tour_is_sampled(tour))
        fprintf(out, ",\"launchStartTs\":%" PRId64 ",\"launchEndTs\":%" PRId64, launch->start_ns,
                launch->start_ns + launch->duration_ns);
    if (launch->clock_khz > 0)
        fprintf(out, ",\"clockKhz\":%" PRId64, launch->clock_khz);
    if (launch->unit == KT_TICKS_CYCLES_ONLY)
        fputs(",\"durationsAreCycles\":true", out);
}

static bool write_launch(void *self)
{
    struct writer *writer = self;
    writer->warp_locations.count = 0;
    kt_array_each (warp, &writer->tour.events.warps)
        if (!locate_warp(writer, warp))
            return false;
    write_launch_facts(&writer->tour);
    write_spans(writer, "markers", KT_SITE_MARK, true);
    write_spans(writer, "ranges", KT_SITE_RANGE, true);
    write_spans(writer, "unmeasuredMarkers", KT_SITE_MARK, false);
    write_spans(writer, "unmeasuredRanges", KT_SITE_RANGE, false);
    write_lifetimes(writer);
    fputc('}', writer->tour.out);
    return true;
}

static bool write_extras(const struct kt_trace *trace, FILE *out, struct kt_error *error)
{
    fputs(KT_IKET_SIGNATURE "{\"version\":\"" KT_VERSION "\",\"sites\":[", out);
    kt_array_each (site, &trace->sites) {
        fputs(site > trace->sites.items ? ",{\"file\":" : "{\"file\":", out);
        kt_text_write_json(out, site->file);
        fprintf(out, ",\"line\":%u,\"wait\":%s}", site->line,
                kt_operation_blocks(site->operation) ? "true" : "false");
    }
    fputs("],", out);
    bool written = kt_tour_write_json_notices(trace, out, error);
    fputs("},", out);
    return written;
}

/* What is unknown is -1, as run-iket itself writes for the topology. */
static void write_tables(const struct writer *writer, const struct kt_trace *trace, FILE *out)
{
    fputs(",\"locationTable\":[", out);
    kt_array_each (at, &writer->locations)
        fprintf(out,
                "%s{\"ctaId\":[%lld,%u,%u],\"gpcId\":-1,\"smId\":%d,\"tpcId\":-1,\"warpId\":%u}",
                at > writer->locations.items ? "," : "",
                at->cta[0] == KT_NONE ? -1 : (long long)at->cta[0], at->cta[1], at->cta[2],
                (int)at->sm, at->warp);
    fputs("],\"stringTable\":[", out);
    kt_array_each (site, &trace->sites) {
        if (has_own_name(trace, site)) {
            fputs(writer->names.items[site->label].index ? "," : "", out);
            kt_text_write_json(out, site->name);
        }
    }
    fputs("]}\n", out);
}

bool kt_iket_write(const struct kt_trace *trace, FILE *out, struct kt_error *error)
{
    struct writer writer = {.tour = kt_tour_begin(trace, out, "ktrace: writing JSON")};
    bool written =
        (number_names(&writer, trace) || kt_fail_memory(error)) && write_extras(trace, out, error);
    fputs("\"graphLaunches\":{},\"launches\":[", out);
    written = written && kt_tour_run(&writer.tour, write_launch, &writer, error);
    fputc(']', out);
    if (written)
        write_tables(&writer, trace, out);
    kt_array_free(&writer.names);
    kt_array_free(&writer.locations);
    kt_array_free(&writer.warp_locations);
    kt_map_free(&writer.location_index);
    return written;
}
