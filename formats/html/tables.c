/* A kt_table as the JSON that script/tables.js reads. Only columns with a heading are written. */
#include "analyze/reports/list.h"
#include "formats/html/page.h"

#include <limits.h>
#include <string.h>

static void put_columns(struct kt_json_writer *json, const struct kt_table *table)
{
    kt_json_open_array(json, "columns");
    for (size_t column = 0; column < table->column_count; column++) {
        if (!table->columns[column].heading)
            continue;
        int decimals = 0;
        for (size_t row = 0; row < kt_table_rows(table); row++)
            decimals = KT_MAX(decimals, kt_table_cell(table, row, column)->decimals);
        kt_json_open_object(json, NULL);
        kt_json_put_string(json, "key", table->columns[column].key);
        kt_json_put_string(json, "heading", table->columns[column].heading);
        kt_json_put_integer(json, "decimals", decimals);
        kt_json_put_boolean(json, "isText", kt_table_column_is_text(table, column));
        kt_json_close_object(json);
    }
    kt_json_close_array(json);
}

static bool repeats_text_above(const struct kt_table *table, size_t row, size_t column,
                               const char *text)
{
    struct kt_label scratch;
    if (!row || kt_table_cell(table, row - 1, column)->type != KT_CELL_TEXT)
        return false;
    return strcmp(text, kt_table_show(table, row - 1, column, &scratch)) == 0;
}

/* `true` stands for the text of the cell above: a kernel's name can take kilobytes. */
static void put_cell(struct kt_json_writer *json, const struct kt_table *table, size_t row,
                     size_t column)
{
    const struct kt_table_cell *cell = kt_table_cell(table, row, column);
    struct kt_label scratch;
    const char *text = kt_table_show(table, row, column, &scratch);
    if (cell->type == KT_CELL_UNKNOWN)
        kt_json_put_null(json, NULL);
    else if (cell->type == KT_CELL_INTEGER)
        kt_json_put_integer(json, NULL, cell->integer);
    else if (cell->type == KT_CELL_REAL)
        kt_json_put_number(json, NULL, text);
    else if (repeats_text_above(table, row, column, text))
        kt_json_put_boolean(json, NULL, true);
    else
        kt_json_put_string(json, NULL, text);
}

static void put_row_link(struct kt_html_page *page, struct kt_row_link link)
{
    if (link.site != KT_NONE) {
        kt_html_put_index(&page->json, "site", link.site);
        /* A mark has no length, and so no longest instance. */
        if (page->trace->sites.items[link.site].kind == KT_SITE_MARK)
            return;
    }
    if (link.instance.warp != KT_NONE)
        kt_html_put_link(page, "link", link.instance);
}

void kt_html_put_table(struct kt_html_page *page, const struct kt_table *table,
                       const struct kt_report_run *run, size_t max_rows)
{
    struct kt_json_writer *json = &page->json;
    put_columns(json, table);
    kt_json_open_array(json, "rows");
    for (size_t row = 0; row < KT_MIN(kt_table_rows(table), max_rows); row++) {
        kt_json_break_line(json, 0);
        kt_json_open_object(json, NULL);
        if (run)
            put_row_link(page, kt_report_link_of(run, row));
        kt_json_open_array(json, "cells");
        for (size_t column = 0; column < table->column_count; column++)
            if (table->columns[column].heading)
                put_cell(json, table, row, column);
        kt_json_close_array(json);
        kt_json_close_object(json);
    }
    kt_json_close_array(json);
}

static void put_note(struct kt_html_page *page, struct kt_report_run *run, const char *unit,
                     size_t max_rows)
{
    struct kt_buffer note = {0};
    size_t rows = kt_table_rows(&run->table);
    if (kt_report_refused(run))
        kt_buffer_printf(&note, "Left out of this page: %s. ", run->refusal.message);
    else if (!rows && run->report->why_empty)
        kt_buffer_printf(&note, "Nothing to list: %s. ", run->report->why_empty);
    else if (!rows)
        kt_buffer_printf(&note, "No rows. ");
    if (unit)
        kt_buffer_printf(&note, "Times are in %s%s. ", unit,
                         run->report == &kt_ranges_report ? ", over all launches" : "");
    if (rows > max_rows)
        kt_buffer_printf(&note, "Only the first %s are listed. ", kt_text_count(max_rows).text);
    kt_buffer_printf(&note, "%s", kt_buffer_text(&run->note));
    kt_html_put_buffer(page, "note", &note);
}

static void put_in_unit(struct kt_html_page *page, const char *key, struct kt_report_run *run,
                        const struct kt_column *columns, const char *unit, size_t max_rows)
{
    struct kt_table shown = run->table;
    shown.columns = columns;
    kt_json_open_object(&page->json, key);
    put_note(page, run, unit, max_rows);
    kt_json_put_string(&page->json, "linkText",
                       run->report == &kt_ranges_report ? "show longest" : "show");
    kt_html_put_table(page, &shown, run, max_rows);
    kt_json_close_object(&page->json);
}

void kt_html_put_report(struct kt_html_page *page, struct kt_report_run *run, size_t max_rows)
{
    struct kt_column columns[run->table.column_count + 1];
    const char *first_unit = kt_table_fit(&run->table, false, INT_MAX, columns);
    put_in_unit(page, "cycles", run, columns, first_unit, max_rows);
    const char *second_unit = kt_table_fit(&run->table, true, INT_MAX, columns);
    if (first_unit && strcmp(first_unit, second_unit) != 0)
        put_in_unit(page, "ns", run, columns, second_unit, max_rows);
}
