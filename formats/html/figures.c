#include "analyze/code/resources.h"
#include "analyze/findings/findings.h"
#include "analyze/schedule/schedule.h"
#include "analyze/sync/barriers.h"
#include "analyze/sync/role_stats.h"
#include "base/json_writer.h"
#include "base/progress.h"
#include "formats/html/page.h"

#include <inttypes.h>
#include <limits.h>

enum {
    MAX_ROWS = 2000,
    MAX_HISTOGRAMS = 300,
    HISTOGRAM_BINS = 40
};

/* The page's statistics, in the order of its list. */
enum split {
    BY_NAME,
    BY_ROLE,
    BY_LINE,
    SPLITS
};

static const struct {
    const char *id, *title;
    struct kt_stats_options options;
} splits[SPLITS] = {
    [BY_NAME] = {"stats", "By name", {0}},
    [BY_ROLE] = {"roles", "By role", {.by = 1U << KT_BY_ROLE}},
    [BY_LINE] = {"lines", "By source line", {0}},
};

static void write_cell(FILE *out, const struct kt_table *table, size_t row, size_t column)
{
    const struct kt_table_cell *cell = kt_table_cell(table, row, column);
    struct kt_label scratch;
    if (cell->type == KT_CELL_UNKNOWN)
        fputs("null", out);
    else if (cell->type == KT_CELL_INTEGER)
        fprintf(out, "%" PRId64, cell->integer);
    else if (cell->type == KT_CELL_REAL)
        fprintf(out, "%.*f", cell->decimals, cell->real);
    else
        kt_text_write_json(out, kt_table_show(table, row, column, &scratch));
}

static void write_columns(FILE *out, const struct kt_table *table)
{
    const char *comma = "";
    fputs("\"columns\":[", out);
    for (size_t column = 0; column < table->column_count; column++) {
        if (!table->columns[column].heading)
            continue;
        int decimals = 0;
        for (size_t row = 0; row < kt_table_rows(table); row++)
            decimals = KT_MAX(decimals, kt_table_cell(table, row, column)->decimals);
        fprintf(out, "%s{", comma);
        kt_html_write_text(out, "key", table->columns[column].key);
        kt_html_write_text(out, "heading", table->columns[column].heading);
        fprintf(out, "\"decimals\":%d,\"isText\":%d}", decimals,
                kt_table_column_is_text(table, column));
        comma = ",";
    }
    fputs("],", out);
}

static void write_row(struct kt_html_page *page, const struct kt_table *table, size_t row,
                      const struct kt_stats_row *figures)
{
    const char *comma = "";
    fputc('{', page->out);
    if (figures)
        kt_html_write_index(page->out, "site", figures->site);
    if (figures && figures->ticks.count &&
        page->trace->sites.items[figures->site].kind == KT_SITE_RANGE)
        kt_html_write_link(page, "longest", figures->longest);
    fputs("\"cells\":[", page->out);
    for (size_t column = 0; column < table->column_count; column++) {
        if (table->columns[column].heading) {
            fputs(comma, page->out);
            write_cell(page->out, table, row, column);
            comma = ",";
        }
    }
    fputs("]}", page->out);
}

/* The last fields of an object. `stats`, if not NULL, is what the table was made of. */
static void write_table(struct kt_html_page *page, const struct kt_table *table,
                        const struct kt_stats *stats, size_t rows)
{
    write_columns(page->out, table);
    fputs("\"rows\":[", page->out);
    for (size_t row = 0; row < rows; row++) {
        fputs(row ? ",\n" : "", page->out);
        write_row(page, table, row, stats ? &stats->rows.items[row] : NULL);
    }
    fputs("]}", page->out);
}

static void write_timed_table(struct kt_html_page *page, const struct kt_table *table,
                              const struct kt_stats *stats, bool prefer_ns, size_t most_rows)
{
    struct kt_column columns[table->column_count];
    struct kt_table shown = *table;
    const char *unit = kt_table_fit(table, prefer_ns, INT_MAX, columns);
    size_t rows = KT_MIN(kt_table_rows(table), most_rows);
    shown.columns = columns;
    fprintf(page->out, "{\"unit\":\"%s\",\"note\":\"", unit ? unit : "");
    if (unit)
        fprintf(page->out, "Times are in %s%s. ", unit, stats ? ", over all launches" : "");
    if (rows < kt_table_rows(table))
        fprintf(page->out, "Only the first %s are listed.", kt_text_count(rows).text);
    fputs("\",", page->out);
    write_table(page, &shown, stats, rows);
}

/* In both units; a trace that knows only one gives that twice. The first is never cut short. */
static void write_choice(struct kt_html_page *page, const char *id, const char *title,
                         const struct kt_table *table, const struct kt_stats *stats)
{
    bool is_first = id == splits[BY_NAME].id;
    fputs(is_first ? "{" : ",\n{", page->out);
    kt_html_write_text(page->out, "id", id);
    kt_html_write_text(page->out, "title", title);
    fputs("\"cycles\":", page->out);
    write_timed_table(page, table, stats, false, is_first ? SIZE_MAX : MAX_ROWS);
    fputs(",\"ns\":", page->out);
    write_timed_table(page, table, stats, true, MAX_ROWS);
    fputc('}', page->out);
}

static bool write_wait_tables(struct kt_html_page *page, struct kt_error *error)
{
    struct kt_table roles = {0}, barriers = {0};
    bool *waits = kt_waits_assign(page->trace, NULL, error);
    bool written = waits && kt_role_table(page->trace, waits, &roles, error) &&
                   kt_barrier_table(page->trace, waits, &barriers, error);
    if (written) {
        write_choice(page, "waits", "Waits of each role", &roles, NULL);
        write_choice(page, "barriers", "Barriers", &barriers, NULL);
    }
    kt_table_free(&roles);
    kt_table_free(&barriers);
    free(waits);
    return written;
}

static bool write_tables(struct kt_html_page *page, const struct kt_stats *stats,
                         struct kt_error *error)
{
    struct kt_table table = {0};
    bool written = true;
    fputs("\"tables\":[", page->out);
    for (enum split i = 0; written && i < SPLITS; i++) {
        if ((written = kt_stats_table(&stats[i], page->trace, &table, error)))
            write_choice(page, splits[i].id, splits[i].title, &table, &stats[i]);
        kt_table_free(&table);
    }
    written = written && write_wait_tables(page, error);
    if ((written = written && kt_schedule_table(page->trace, KT_SCHEDULE_LAUNCHES, &table, error)))
        write_choice(page, "launches", "Launches", &table, NULL);
    fputs("],\n", page->out);
    kt_table_free(&table);
    return written;
}

static void write_bins(FILE *out, const struct kt_distribution *ticks, bool logarithmic)
{
    struct kt_bin bins[HISTOGRAM_BINS];
    size_t count = kt_distribution_histogram(ticks, logarithmic, bins, HISTOGRAM_BINS);
    fprintf(out, "\"%s\":[", logarithmic ? "log" : "linear");
    for (size_t i = 0; i < count; i++)
        fprintf(out, "%s[%" PRIu64 ",%" PRIu64 ",%" PRIu64 "]", i ? "," : "", bins[i].low,
                bins[i].high, bins[i].count);
    fputs("],", out);
}

static void write_histograms(struct kt_html_page *page, const struct kt_stats *stats)
{
    FILE *out = page->out;
    size_t count = 0;
    fputs("\"histograms\":[", out);
    kt_array_each (row, &stats->rows) {
        if (!row->ticks.count || count++ >= MAX_HISTOGRAMS)
            continue;
        fputs(count > 1 ? ",\n{" : "{", out);
        kt_html_write_index(out, "kernel", row->kernel);
        kt_html_write_index(out, "site", row->site);
        kt_html_write_text(out, "unit", row->unit == KT_TICKS_NS ? "ns" : "cycles");
        kt_html_write_link(page, "longest", row->longest);
        write_bins(out, &row->ticks, true);
        write_bins(out, &row->ticks, false);
        fprintf(out, "\"total\":%" PRIu64 ",\"p50\":%" PRIu64 ",\"p99\":%" PRIu64 "}",
                row->ticks.count, kt_distribution_percentile(&row->ticks, 50),
                kt_distribution_percentile(&row->ticks, 99));
    }
    fputs("],\"histogramNote\":\"Over all launches.", out);
    if (count > MAX_HISTOGRAMS)
        fprintf(out, " Only the first %d of %s names have one.", MAX_HISTOGRAMS,
                kt_text_count(count).text);
    fputs("\",\n", out);
}

/* Statistics go by a site's label, so in a trace where each site is its own they go by line. */
static bool gather(struct kt_stats *stats, const struct kt_trace *trace, struct kt_error *error)
{
    struct kt_trace by_line = *trace;
    struct kt_events events = {0};
    struct kt_progress progress = kt_progress_begin("ktrace: writing HTML", trace->launches.count);
    by_line.sites.items = calloc(trace->sites.count + 1, sizeof *by_line.sites.items);
    bool gathered = by_line.sites.items || kt_fail_memory(error);
    for (uint32_t i = 0; gathered && i < trace->sites.count; i++) {
        by_line.sites.items[i] = trace->sites.items[i];
        by_line.sites.items[i].label = i;
    }
    for (enum split i = 0; i < SPLITS; i++)
        stats[i].options = splits[i].options;
    for (size_t launch = 0; gathered && launch < trace->launches.count; launch++) {
        gathered = kt_trace_load(trace, launch, &events, error);
        for (enum split i = 0; gathered && i < SPLITS; i++)
            gathered = kt_stats_add(&stats[i], i == BY_LINE ? &by_line : trace,
                                    &trace->launches.items[launch], &events, error);
        kt_progress_update(&progress, launch + 1);
    }
    for (enum split i = 0; gathered && i < SPLITS; i++)
        kt_stats_finish(&stats[i]);
    stats[BY_LINE].trace = trace;
    kt_progress_end(&progress);
    kt_events_free(&events);
    free(by_line.sites.items);
    return gathered;
}

static bool write_findings(struct kt_html_page *page, struct kt_error *error)
{
    kt_findings findings = {0};
    struct kt_stats stats = {0};
    struct kt_buffer unjudged = {0};
    bool written = kt_findings_of_last_launches(&findings, &stats, page->trace, NULL, error);
    kt_findings_describe_unjudged(&stats, &unjudged);
    written = written && (!unjudged.failed || kt_fail_memory(error));
    kt_html_write_text(page->out, "noFindings", KT_NO_FINDINGS);
    kt_html_write_text(page->out, "unjudged", kt_buffer_text(&unjudged));
    kt_buffer_free(&unjudged);
    kt_stats_free(&stats);
    fputs("\"findings\":[", page->out);
    kt_array_each (finding, &findings) {
        fputs(finding > findings.items ? ",\n{" : "{", page->out);
        kt_html_write_text(page->out, "sentence", finding->sentence);
        kt_html_write_index(page->out, "site", finding->site);
        kt_html_write_link(page, "link", finding->instance);
        fprintf(page->out, "\"kernel\":%u}",
                page->trace->launches.items[finding->instance.launch].kernel);
    }
    fputs("],\n", page->out);
    kt_findings_free(&findings);
    return written;
}

static bool write_resources(struct kt_html_page *page, struct kt_error *error)
{
    struct kt_table table = {0};
    struct kt_buffer notes = {0};
    kt_resources_explain(page->trace, &notes);
    bool written =
        (!notes.failed || kt_fail_memory(error)) && kt_resources_table(page->trace, &table, error);
    if (written) {
        fputs("\"resources\":{", page->out);
        kt_html_write_text(page->out, "note", kt_buffer_text(&notes));
        write_table(page, &table, NULL, kt_table_rows(&table));
        fputs(",\n", page->out);
    }
    kt_buffer_free(&notes);
    kt_table_free(&table);
    return written;
}

bool kt_html_write_figures(struct kt_html_page *page, struct kt_error *error)
{
    struct kt_stats stats[SPLITS] = {0};
    bool written = gather(stats, page->trace, error) && write_tables(page, stats, error);
    if (written)
        write_histograms(page, &stats[BY_NAME]);
    for (enum split i = 0; i < SPLITS; i++)
        kt_stats_free(&stats[i]);
    return written && write_findings(page, error) && write_resources(page, error);
}
