#include "formats/html/html.h"

#include "analyze/lanes.h"
#include "analyze/notices.h"
#include "analyze/overview.h"
#include "analyze/palette.h"
#include "analyze/resources.h"
#include "analyze/stats.h"
#include "base/embed.h"

#include <inttypes.h>

KT_EMBED(page_body, "formats/html/page.html");
KT_EMBED(page_style, "formats/html/page.css");
KT_EMBED(page_script, "formats/html/page.js");

enum {
    HISTOGRAM_BINS = 48,
    MAX_TIMELINE_SPANS = 1000000
};

static void write_text_field(FILE *out, const char *name, const char *text)
{
    fprintf(out, "\"%s\":", name);
    kt_text_write_json(out, text);
    fputc(',', out);
}

static bool write_head(const struct kt_trace *trace, FILE *out, struct kt_error *error)
{
    struct kt_buffer line = {0};
    kt_strings notices = {0};
    uint32_t *places = kt_palette_assign(trace);
    bool written = (places || kt_fail_memory(error)) && kt_notices(trace, &notices, error);
    kt_overview_of_trace(trace, &line);
    write_text_field(out, "overview", kt_buffer_text(&line));
    fputs("\"notices\":[", out);
    kt_array_each (notice, &notices) {
        fputs(notice > notices.items ? "," : "", out);
        kt_text_write_json(out, *notice);
    }
    fputs("],\"sites\":[", out);
    for (size_t i = 0; written && i < trace->sites.count; i++) {
        const struct kt_hue *hue = &kt_palette[places[i] % KT_PALETTE_SIZE];
        fputs(i ? ",{" : "{", out);
        write_text_field(out, "name", trace->sites.items[i].name);
        write_text_field(out, "place", kt_site_place(&trace->sites.items[i]).text);
        write_text_field(out, "kind", kt_site_kind_name(trace->sites.items[i].kind));
        fprintf(out, "\"colour\":\"%s\",\"dark\":%d}", hue->css, hue->dark);
    }
    fputs("],", out);
    free(places);
    kt_buffer_free(&line);
    kt_strings_free(&notices);
    return written;
}

static void write_table(FILE *out, const char *name, const struct kt_table *table)
{
    fprintf(out, "\"%s\":{\"headings\":{", name);
    for (size_t i = 0; i < table->column_count; i++)
        if (table->columns[i].heading)
            fprintf(out, "%s\"%s\":\"%s\"", i ? "," : "", table->columns[i].key,
                    table->columns[i].heading);
    fputs("},\"rows\":", out);
    kt_table_print(table, KT_TABLE_JSON, out);
    fputs("},", out);
}

static void write_histogram(FILE *out, const struct kt_stats_row *row)
{
    struct kt_bin bins[HISTOGRAM_BINS];
    size_t count = kt_distribution_histogram(&row->ticks, true, bins, HISTOGRAM_BINS);
    fprintf(out, "{\"site\":%u,\"bins\":[", row->site);
    for (size_t i = 0; i < count; i++)
        fprintf(out, "%s[%" PRIu64 ",%" PRIu64 ",%" PRIu64 "]", i ? "," : "", bins[i].low,
                bins[i].high, bins[i].count);
    fputs("]}", out);
}

static bool write_figures(const struct kt_trace *trace, FILE *out, struct kt_error *error)
{
    struct kt_stats stats = {0};
    struct kt_table figures = {0}, resources = {0};
    bool written = kt_stats_of_trace(&stats, trace, error) &&
                   kt_stats_table(&stats, trace, &figures, error) &&
                   kt_resources_table(trace, &resources, error);
    if (written) {
        write_table(out, "stats", &figures);
        write_table(out, "resources", &resources);
        fputs("\"histograms\":[", out);
        kt_array_each (row, &stats.rows) {
            fputs(row > stats.rows.items ? "," : "", out);
            write_histogram(out, row);
        }
        fputs("],", out);
    }
    kt_table_free(&figures);
    kt_table_free(&resources);
    kt_stats_free(&stats);
    return written;
}

/* A lane is a flat list with five numbers a span: site, start and length in ns, ticks, flags. */
static void write_warp(FILE *out, const struct kt_trace *trace, const struct kt_launch *launch,
                       const struct kt_events *events, const struct kt_warp *warp,
                       const struct kt_lanes *lanes)
{
    fputc('{', out);
    write_text_field(out, "name",
                     kt_text_label("SM %u b%s w%u %s", warp->sm,
                                   kt_block_show(launch, warp->block).text, warp->index,
                                   warp->role == KT_NONE ? "" : trace->sites.items[warp->role].name)
                         .text);
    fprintf(out, "\"start\":%" PRId64 ",\"end\":%" PRId64 ",\"keptUntil\":%" PRId64 ",\"lanes\":[",
            kt_events_whole_ns(events, warp->clock, warp->start),
            kt_events_whole_ns(events, warp->clock, warp->end),
            kt_events_whole_ns(events, warp->clock, warp->kept_until));
    kt_array_each (lane, &lanes->lanes) {
        fputs(lane > lanes->lanes.items ? ",[" : "[", out);
        for (uint32_t i = 0; i < lane->count; i++) {
            const struct kt_span *span = &events->spans.items[lanes->spans.items[lane->first + i]];
            int64_t start = kt_events_whole_ns(events, warp->clock, kt_span_start(span));
            fprintf(out, "%s%u,%" PRId64 ",%" PRId64 ",%" PRIu64 ",%d", i ? "," : "",
                    (unsigned)span->site, start,
                    kt_events_whole_ns(events, warp->clock, kt_span_end(span)) - start,
                    kt_span_ticks(span), (span->flags & KT_SPAN_UNMEASURED) != 0);
        }
        fputc(']', out);
    }
    fputs("]}", out);
}

static bool write_timeline(const struct kt_trace *trace, FILE *out, struct kt_error *error)
{
    size_t number = kt_overview_main_launch(trace);
    const struct kt_launch *launch = &trace->launches.items[number];
    struct kt_events events = {0};
    struct kt_lanes lanes = {0};
    struct kt_buffer title = {0};
    kt_buffer_printf(&title, "launch %zu: %s, ", number, trace->kernels.items[launch->kernel].name);
    kt_overview_of_launch(launch, &title);
    fputc('{', out);
    write_text_field(out, "title", kt_buffer_text(&title));
    fprintf(out, "\"duration\":%" PRId64 ",\"warpCount\":%" PRIu64 ",\"warps\":[",
            launch->duration_ns, launch->warp_count);
    bool written = kt_trace_load(trace, number, &events, error);
    for (size_t i = 0; written && i < events.warps.count &&
                       events.warps.items[i].first_span + i < MAX_TIMELINE_SPANS;
         i++) {
        fputs(i ? "," : "", out);
        if ((written = kt_lanes_build(&lanes, trace, &events, &events.warps.items[i]) ||
                       kt_fail_memory(error)))
            write_warp(out, trace, launch, &events, &events.warps.items[i], &lanes);
    }
    fputs("]}", out);
    kt_buffer_free(&title);
    kt_lanes_free(&lanes);
    kt_events_free(&events);
    return written;
}

bool kt_html_write(const struct kt_trace *trace, FILE *out, struct kt_error *error)
{
    fprintf(out, "%s<style>\n%s</style>\n<script id=\"data\" type=\"application/json\">{",
            page_body, page_style);
    if (!write_head(trace, out, error) || !write_figures(trace, out, error))
        return false;
    fputs(trace->launches.count ? "\"launch\":" : "\"launch\":null", out);
    if (trace->launches.count && !write_timeline(trace, out, error))
        return false;
    fprintf(out, "}</script>\n<script>\n%s</script>\n", page_script);
    return true;
}
