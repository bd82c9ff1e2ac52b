#include "formats/html/html.h"

#include "analyze/findings/notices.h"
#include "analyze/findings/overview.h"
#include "analyze/raster/palette.h"
#include "base/embed.h"
#include "base/json_writer.h"
#include "formats/html/page.h"

#include <string.h>

KT_EMBED(page_body, "formats/html/page.html");
KT_EMBED(page_style, "formats/html/page.css");
KT_EMBED(common_script, "formats/html/script/common.js");
KT_EMBED(state_script, "formats/html/script/state.js");
KT_EMBED(unpack_script, "formats/html/script/unpack.js");
KT_EMBED(rows_script, "formats/html/script/rows.js");
KT_EMBED(paint_script, "formats/html/script/paint.js");
KT_EMBED(timeline_script, "formats/html/script/timeline.js");
KT_EMBED(pointer_script, "formats/html/script/pointer.js");
KT_EMBED(source_script, "formats/html/script/source.js");
KT_EMBED(tables_script, "formats/html/script/tables.js");
KT_EMBED(histograms_script, "formats/html/script/histograms.js");
KT_EMBED(heat_script, "formats/html/script/heat.js");
KT_EMBED(page_script, "formats/html/script/page.js");
KT_EMBED(keys_script, "formats/html/script/keys.js");

/* In the order in which they run. */
static const char *const scripts[] = {
    common_script,   state_script,   unpack_script, rows_script,   paint_script,
    timeline_script, pointer_script, source_script, tables_script, histograms_script,
    heat_script,     page_script,    keys_script,
};

enum {
    MAX_SOURCE_BYTES = 1 << 20
};

static bool write_heading(const struct kt_trace *trace, FILE *out, struct kt_error *error)
{
    struct kt_buffer line = {0};
    kt_strings notices = {0};
    bool written = kt_notices(trace, &notices, error);
    const struct kt_launch *main_launch =
        trace->launches.count ? &trace->launches.items[kt_overview_main_launch(trace)] : NULL;
    kt_html_write_text(
        out, "title", main_launch ? trace->kernels.items[main_launch->kernel].name : "No launches");
    kt_overview_of_trace(trace, &line);
    kt_html_write_text(out, "overview", kt_buffer_text(&line));
    fputs("\"notices\":[", out);
    kt_array_each (notice, &notices) {
        fputs(notice > notices.items ? "," : "", out);
        kt_text_write_json(out, *notice);
    }
    fputs("],\n\"kernels\":[", out);
    kt_array_each (kernel, &trace->kernels) {
        fputs(kernel > trace->kernels.items ? "," : "", out);
        kt_text_write_json(out, kernel->name);
    }
    fputs("],\n\"palette\":[", out);
    for (size_t i = 0; i < KT_PALETTE_SIZE; i++)
        fprintf(out, "%s{\"colour\":\"%s\",\"dark\":%d}", i ? "," : "", kt_palette[i].css,
                kt_palette[i].dark);
    fputs("],\n", out);
    written = written && (!line.failed || kt_fail_memory(error));
    kt_buffer_free(&line);
    kt_strings_free(&notices);
    return written;
}

/* The text is the trace's own. A path in a trace never leads to a file of this machine. */
static void write_file(const struct kt_trace *trace, const char *path, size_t *room, FILE *out)
{
    const char *text = kt_trace_file_text(trace, path);
    bool fits = text && strlen(text) <= *room;
    *room -= fits ? strlen(text) : 0;
    fputc('{', out);
    kt_html_write_text(out, "path", path);
    kt_html_write_text(out, "note",
                       fits   ? ""
                       : text ? "The text of this file is left out, to keep the page small."
                              : "The trace does not hold the text of this file.");
    fputs("\"text\":", out);
    kt_text_write_json(out, fits ? text : "");
    fputc('}', out);
}

/* Lists the files that sites name, and maps the hash of each one's path to its place. */
static bool write_files(const struct kt_trace *trace, struct kt_map *files, FILE *out)
{
    size_t room = MAX_SOURCE_BYTES;
    fputs("\"files\":[", out);
    kt_array_each (site, &trace->sites) {
        uint64_t key = kt_hash_text(site->file, 0);
        if (!*site->file || !site->line || kt_map_get(files, key) != KT_NONE)
            continue;
        fputs(files->count ? ",\n" : "", out);
        write_file(trace, site->file, &room, out);
        if (!kt_map_set(files, key, (uint32_t)files->count))
            return false;
    }
    fputs("],\n", out);
    return true;
}

static bool write_sites(const struct kt_trace *trace, FILE *out, struct kt_error *error)
{
    struct kt_map files = {0};
    uint32_t *places = kt_palette_assign(trace);
    bool written = places && write_files(trace, &files, out);
    fputs("\"sites\":[", out);
    for (size_t i = 0; written && i < trace->sites.count; i++) {
        const struct kt_site *site = &trace->sites.items[i];
        fputs(i ? ",{" : "{", out);
        kt_html_write_text(out, "name", site->name);
        kt_html_write_text(out, "kind", kt_site_kind_name(site->kind));
        kt_html_write_text(out, "place", kt_site_place(site).text);
        kt_html_write_index(out, "file",
                            site->line ? kt_map_get(&files, kt_hash_text(site->file, 0)) : KT_NONE);
        fprintf(out, "\"line\":%u,\"label\":%u,\"hue\":%u,\"payload\":%d}", site->line, site->label,
                places[i] % KT_PALETTE_SIZE, site->payload_type != KT_PAYLOAD_NONE);
    }
    fputs("],\n", out);
    free(places);
    kt_map_free(&files);
    return written || kt_fail_memory(error);
}

bool kt_html_write(const struct kt_trace *trace, FILE *out, struct kt_error *error)
{
    struct kt_html_page page = {.trace = trace, .out = out};
    fprintf(out, "%s<style>\n%s</style>\n<script id=\"data\" type=\"application/json\">{",
            page_body, page_style);
    bool written = write_heading(trace, out, error) && write_sites(trace, out, error) &&
                   kt_html_write_figures(&page, error) && kt_html_write_launches(&page, error) &&
                   (!page.failed || kt_fail_memory(error));
    kt_array_free(&page.links);
    fputs("}</script>\n", out);
    for (size_t i = 0; i < KT_COUNT(scripts); i++)
        fprintf(out, "<script>\n%s</script>\n", scripts[i]);
    return written;
}
