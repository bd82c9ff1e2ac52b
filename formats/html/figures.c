/* The page's figures. Every report is made in one pass over the trace; the list of findings and the
 * histograms come from two of those reports. */
#include "analyze/code/resources.h"
#include "analyze/findings/findings.h"
#include "analyze/reports/list.h"
#include "analyze/reports/ranges.h"
#include "base/pool.h"
#include "base/progress.h"
#include "formats/html/page.h"

#include <string.h>

enum {
    MAX_ROWS = 2000,
    MAX_HISTOGRAMS = 300,
    HISTOGRAM_BINS = 40,
    /* A launch's size is its warps and spans. Smaller ones are done sooner than threads start. */
    LEAST_SHARED_SIZE = 20000,
    SCRATCH_BYTES = 64 /* that a report may need for each of those */
};

/* An entry of the page's list of tables. */
struct choice {
    const char *id, *title;
    struct kt_report_run run;
};

typedef KT_ARRAY(struct choice) choice_list;

/* Links into a page name a table by its id. That is its report's name, but for these. */
static const char *id_of(const struct kt_report *report)
{
    if (report == &kt_ranges_report)
        return "stats";
    if (report == &kt_roles_report)
        return "waits";
    if (report == &kt_grid_report)
        return "launches";
    return report->name;
}

static bool add_choice(choice_list *choices, const struct kt_trace *trace, struct choice choice,
                       const struct kt_report *report, struct kt_report_options options,
                       struct kt_error *error)
{
    if (!kt_array_push(choices, choice))
        return kt_fail_memory(error);
    options.max_rows = MAX_ROWS;
    return kt_report_begin(&choices->items[choices->count - 1].run, report, trace, &options, error);
}

/* The page cannot split the ranges itself, so it gets two splits ready made. */
static bool add_splits(choice_list *choices, const struct kt_trace *trace, struct kt_error *error)
{
    struct choice by_role = {.id = "roles", .title = "Ranges by role"};
    struct choice by_line = {.id = "lines", .title = "Ranges by source line"};
    struct kt_report_options role_options = {.by = 1U << KT_BY_ROLE,
                                             .uncovered_rows = trace->gaps.count};
    struct kt_report_options line_options = {.by_site = true};
    if (!add_choice(choices, trace, by_role, &kt_ranges_report, role_options, error))
        return false;
    return add_choice(choices, trace, by_line, &kt_ranges_report, line_options, error);
}

static bool begin_reports(choice_list *choices, const struct kt_html_page *page,
                          struct kt_error *error)
{
    const struct kt_trace *trace = page->trace;
    struct kt_report_options options = {.uncovered_rows = trace->gaps.count, .why = &page->why};
    for (size_t i = 0; i < kt_report_count; i++) {
        const struct kt_report *report = kt_reports[i];
        struct choice choice = {.id = id_of(report), .title = report->title};
        if (!add_choice(choices, trace, choice, report, options, error))
            return false;
        if (report != &kt_ranges_report)
            continue;
        options.stats = kt_ranges_report_stats(&choices->items[choices->count - 1].run);
        if (!add_splits(choices, trace, error))
            return false;
    }
    return true;
}

/* One launch on its way to the reports. They only read it, so they run side by side. */
struct feeding {
    choice_list *choices;
    size_t index;
    struct kt_loaded_launch loaded;
};

static bool feed_report(void *self, size_t thread, size_t job, struct kt_error *error)
{
    (void)thread;
    struct feeding *feeding = self;
    struct kt_report_run *run = &feeding->choices->items[job].run;
    if (!kt_report_wants(run, feeding->index))
        return true;
    return kt_report_add(run, &feeding->loaded, error);
}

static bool add_launch(choice_list *choices, const struct kt_trace *trace, size_t index,
                       struct kt_events *events, struct kt_error *error)
{
    if (!kt_trace_load(trace, index, events, error))
        return false;
    struct feeding feeding = {choices, index, {trace, &trace->launches.items[index], events}};
    struct kt_pool_plan plan = {
        .jobs = choices->count, .threads = 1, .work = feed_report, .self = &feeding};
    uint64_t size = events->warps.count + events->spans.count;
    if (size >= LEAST_SHARED_SIZE)
        plan.threads = kt_pool_threads(plan.jobs, size * SCRATCH_BYTES);
    return kt_pool_run(&plan, error);
}

static bool add_launches(choice_list *choices, const struct kt_trace *trace, struct kt_error *error)
{
    struct kt_progress progress = kt_progress_begin("ktrace: writing HTML", trace->launches.count);
    struct kt_events events = {0};
    bool added = true;
    for (size_t i = 0; added && i < trace->launches.count; i++) {
        added = add_launch(choices, trace, i, &events, error);
        kt_progress_update(&progress, i + 1);
    }
    kt_events_free(&events);
    kt_progress_end(&progress);
    return added;
}

static bool make_reports(choice_list *choices, const struct kt_html_page *page,
                         struct kt_error *error)
{
    if (!begin_reports(choices, page, error))
        return false;
    if (!add_launches(choices, page->trace, error))
        return false;
    kt_array_each (choice, choices)
        if (!kt_report_finish(&choice->run, error))
            return false;
    return true;
}

static void put_tables(struct kt_html_page *page, choice_list *choices)
{
    struct kt_json_writer *json = &page->json;
    kt_json_open_array(json, "tables");
    kt_array_each (choice, choices) {
        /* The first table holds every name. */
        size_t max_rows = choice == choices->items ? SIZE_MAX : MAX_ROWS;
        kt_json_open_object(json, NULL);
        kt_json_put_string(json, "id", choice->id);
        kt_json_put_string(json, "report", choice->run.report->name);
        kt_json_put_string(json, "title", choice->title);
        kt_html_put_report(page, &choice->run, max_rows);
        kt_json_close_object(json);
    }
    kt_json_close_array(json);
}

static void put_bins(struct kt_json_writer *json, const struct kt_distribution *ticks,
                     bool logarithmic)
{
    struct kt_bin bins[HISTOGRAM_BINS];
    size_t count = kt_distribution_histogram(ticks, logarithmic, bins, HISTOGRAM_BINS);
    kt_json_open_array(json, logarithmic ? "log" : "linear");
    for (size_t i = 0; i < count; i++) {
        kt_json_open_array(json, NULL);
        kt_json_put_unsigned(json, NULL, bins[i].low);
        kt_json_put_unsigned(json, NULL, bins[i].high);
        kt_json_put_unsigned(json, NULL, bins[i].count);
        kt_json_close_array(json);
    }
    kt_json_close_array(json);
}

static void put_histogram(struct kt_html_page *page, const struct kt_stats_row *row)
{
    struct kt_json_writer *json = &page->json;
    kt_json_break_line(json, 0);
    kt_json_open_object(json, NULL);
    kt_html_put_index(json, "kernel", row->kernel);
    kt_html_put_index(json, "site", row->site);
    kt_json_put_string(json, "unit", row->unit == KT_TICKS_NS ? "ns" : "cycles");
    kt_html_put_link(page, "longest", row->longest);
    put_bins(json, &row->ticks, true);
    put_bins(json, &row->ticks, false);
    kt_json_put_unsigned(json, "total", row->ticks.count);
    kt_json_put_unsigned(json, "p50", kt_distribution_percentile(&row->ticks, 50));
    kt_json_put_unsigned(json, "p99", kt_distribution_percentile(&row->ticks, 99));
    kt_json_close_object(json);
}

static void put_histograms(struct kt_html_page *page, const struct kt_stats *stats)
{
    size_t names = 0;
    kt_json_open_array(&page->json, "histograms");
    kt_array_each (row, &stats->rows) {
        if (!row->ticks.count)
            continue;
        if (names < MAX_HISTOGRAMS)
            put_histogram(page, row);
        names++;
    }
    kt_json_close_array(&page->json);

    struct kt_buffer note = {0};
    kt_buffer_printf(&note, "Over all launches.");
    if (names > MAX_HISTOGRAMS)
        kt_buffer_printf(&note, " Only the first %d of %s names have one.", MAX_HISTOGRAMS,
                         kt_text_count(names).text);
    kt_html_put_buffer(page, "histogramNote", &note);
}

static void put_findings(struct kt_html_page *page, struct kt_report_run *run)
{
    struct kt_json_writer *json = &page->json;
    size_t sentences = kt_table_find_column(&run->table, "finding");
    kt_json_put_string(json, "noFindings", KT_NO_FINDINGS);
    kt_json_put_string(json, "unjudged", kt_buffer_text(&run->note));
    kt_json_open_array(json, "findings");
    for (size_t row = 0; row < kt_table_rows(&run->table); row++) {
        struct kt_row_link link = kt_report_link_of(run, row);
        struct kt_label scratch;
        kt_json_break_line(json, 0);
        kt_json_open_object(json, NULL);
        kt_json_put_string(json, "sentence", kt_table_show(&run->table, row, sentences, &scratch));
        kt_html_put_index(json, "site", link.site);
        kt_html_put_link(page, "link", link.instance);
        kt_html_put_index(json, "kernel", page->trace->launches.items[link.instance.launch].kernel);
        kt_json_close_object(json);
    }
    kt_json_close_array(json);
}

static void put_figures(struct kt_html_page *page, choice_list *choices)
{
    put_tables(page, choices);
    kt_array_each (choice, choices) {
        struct kt_report_run *run = &choice->run;
        bool is_split = run->options.by || run->options.by_site;
        if (run->report == &kt_ranges_report && !is_split)
            put_histograms(page, kt_ranges_report_stats(run));
        if (run->report == &kt_findings_report)
            put_findings(page, run);
    }
}

static bool write_resources(struct kt_html_page *page, struct kt_error *error)
{
    struct kt_table table = {0};
    if (!kt_resources_table(page->trace, &table, error)) {
        kt_table_free(&table);
        return false;
    }
    struct kt_buffer note = {0};
    kt_resources_explain(page->trace, &note);
    kt_json_open_object(&page->json, "resources");
    kt_html_put_buffer(page, "note", &note);
    kt_html_put_table(page, &table, NULL, SIZE_MAX);
    kt_json_close_object(&page->json);
    kt_table_free(&table);
    return true;
}

bool kt_html_write_figures(struct kt_html_page *page, struct kt_error *error)
{
    choice_list choices = {0};
    bool made = make_reports(&choices, page, error);
    if (made)
        put_figures(page, &choices);
    kt_array_each (choice, &choices)
        kt_report_free(&choice->run);
    kt_array_free(&choices);
    if (!made)
        return false;
    return write_resources(page, error);
}
