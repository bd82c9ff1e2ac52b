#include "cli/print.h"

#include "analyze/findings/findings.h"
#include "analyze/findings/notices.h"
#include "analyze/findings/overview.h"
#include "analyze/program/ranking.h"
#include "analyze/reports/list.h"
#include "base/shorten.h"
#include "cli/print_program.h"

#include <limits.h>
#include <stdarg.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum {
    PAGE_WIDTH = 100,
    NARROWEST_PAGE = 40,
    SHOWN_FINDINGS = 5,
    SHOWN_KERNELS = 20,
    KERNELS_AFTER_TABLES = 10,
    NAME_WIDTH_IN_FINDING = 40
};

void kt_say(const char *format, ...)
{
    char *message;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&message, format, arguments);
    va_end(arguments);
    if (length < 0)
        return;
    fflush(stdout);
    fputs("ktrace: ", stderr);
    for (char *rest = message; rest;) {
        kt_text_write(stderr, strsep(&rest, "\n"));
        fputc('\n', stderr);
    }
    free(message);
}

bool kt_print_notices(const struct kt_trace *trace, struct kt_error *error)
{
    return kt_print_notices_on(trace, KT_ALL_NOTICES, error);
}

bool kt_print_notices_on(const struct kt_trace *trace, unsigned topics, struct kt_error *error)
{
    kt_strings notices = {0};
    bool listed = kt_notices_on(trace, topics, &notices, error);
    kt_array_each (notice, &notices)
        kt_say("%s", *notice);
    kt_strings_free(&notices);
    return listed;
}

int kt_output_width(void)
{
    const char *columns = getenv("COLUMNS");
    long width = columns ? strtol(columns, NULL, 10) : 0;
    struct winsize size;
    if (width <= 0 && ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0)
        width = size.ws_col;
    if (width <= 0 || width > UINT16_MAX)
        return INT_MAX;
    return KT_MAX((int)width, NARROWEST_PAGE);
}

static int page_width(void)
{
    int width = kt_output_width();
    return width == INT_MAX ? PAGE_WIDTH : width;
}

/* Without a terminal a row stays on one line, however wide. */
static void print_fitted(const struct kt_table *table)
{
    kt_table_print_within(table, kt_table_text_width(table, page_width()), kt_output_width(),
                          stdout);
}

static bool same_text(const struct kt_table *table, size_t a, size_t b, size_t column)
{
    struct kt_label scratch[2];
    return strcmp(kt_table_show(table, a, column, &scratch[0]),
                  kt_table_show(table, b, column, &scratch[1])) == 0;
}

/* Overloads share a name, and differ in their symbols where the table ends in those.
 * Specialisations share a symbol, and differ in their names. */
static bool same_kernel(const struct kt_table *table, size_t a, size_t b)
{
    size_t last = table->column_count - 1;
    if (strcmp(table->columns[last].key, "symbol") == 0 && !same_text(table, a, b, last))
        return false;
    return same_text(table, a, b, 0);
}

/* Prints the rows from `first` to before `end`, under their kernel's name. */
static void print_part(const struct kt_table *table, size_t first, size_t end, bool prefer_ns,
                       const struct kt_short_names *kernels)
{
    struct kt_column shown[table->column_count];
    struct kt_table part = *table;
    part.cells.items += first * table->column_count;
    part.cells.count = (end - first) * table->column_count;
    memcpy(shown, table->columns, sizeof shown);
    shown[0].heading = NULL;
    part.columns = shown;
    const char *unit = kt_table_fit(&part, prefer_ns, page_width(), shown);

    struct kt_label scratch;
    const char *kernel = kt_table_show(table, first, 0, &scratch);
    if (first)
        putchar('\n');
    kt_text_write(stdout, kt_short_names_get(kernels, kernel));
    if (unit)
        printf(", in %s", unit);
    putchar('\n');
    print_fitted(&part);
}

/* Free the set whatever the result. Fails only without memory. */
static bool shorten_kernels(struct kt_short_names *kernels, const struct kt_table *table, int width)
{
    *kernels = (struct kt_short_names){.drops_namespaces = true};
    if (!kt_table_list_names(table, kt_table_find_column(table, "kernel"), kernels))
        return false;
    return kt_short_names_fit(kernels, width);
}

static void print_by_kernel(const struct kt_table *table, bool prefer_ns)
{
    struct kt_short_names kernels;
    /* Without memory, the names stay whole. */
    (void)shorten_kernels(&kernels, table, page_width() - (int)strlen(", in cycles"));
    size_t rows = kt_table_rows(table);
    for (size_t first = 0, end = 0; first < rows; first = end) {
        while (end < rows && same_kernel(table, first, end))
            end++;
        print_part(table, first, end, prefer_ns, &kernels);
    }
    kt_short_names_free(&kernels);
}

static void print_whole(const struct kt_table *table, bool prefer_ns)
{
    struct kt_column shown[table->column_count];
    struct kt_table fitted = *table;
    const char *unit = kt_table_fit(table, prefer_ns, page_width(), shown);
    fitted.columns = shown;
    if (unit)
        printf("In %s\n", unit);
    print_fitted(&fitted);
}

void kt_print_table(const struct kt_table *table, struct kt_print_style style)
{
    if (style.format != KT_TABLE_ALIGNED)
        kt_table_print(table, style.format, stdout);
    else if (kt_table_find_column(table, "kernel") == 0)
        print_by_kernel(table, style.prefer_ns);
    else if (kt_table_rows(table))
        print_whole(table, style.prefer_ns);
}

static bool print_finding(const struct kt_table *findings, size_t row,
                          const struct kt_short_names *kernels)
{
    struct kt_label scratch[2];
    const char *kernel =
        kt_table_show(findings, row, kt_table_find_column(findings, "kernel"), &scratch[0]);
    const char *sentence =
        kt_table_show(findings, row, kt_table_find_column(findings, "finding"), &scratch[1]);
    char *line =
        kt_text_format("%zu. %s: %s.", row + 1, kt_short_names_get(kernels, kernel), sentence);
    if (!line)
        return false;
    kt_print_wrapped(stdout, line, 0, (int)strcspn(line, " ") + 1, page_width());
    free(line);
    return true;
}

/* People read findings as numbered sentences. Fails only without memory. */
static bool print_findings(const struct kt_table *findings, size_t most)
{
    size_t count = kt_table_rows(findings);
    puts(count ? "Findings, in the last launch of each kernel" : KT_NO_FINDINGS);
    struct kt_short_names kernels;
    bool printed = shorten_kernels(&kernels, findings, NAME_WIDTH_IN_FINDING);
    for (size_t row = 0; printed && row < KT_MIN(count, most); row++)
        printed = print_finding(findings, row, &kernels);
    kt_short_names_free(&kernels);
    if (printed && count > most)
        printf("'ktrace stats --report findings' has %zu more.\n", count - most);
    return printed;
}

static void print_note(struct kt_buffer *note)
{
    if (note->size)
        kt_print_wrapped(stdout, kt_buffer_text(note), 0, 0, kt_output_width());
}

bool kt_print_report(struct kt_report_run *run, struct kt_print_style style, struct kt_error *error)
{
    bool for_people = style.format == KT_TABLE_ALIGNED;
    if (kt_report_refused(run))
        return kt_fail(error, "%s", run->refusal.message);
    if (for_people && run->report == &kt_kernels_report && kt_table_rows(&run->table))
        return kt_print_ranking(run->trace, SIZE_MAX, page_width(), error);
    /* A script too must learn that these times are not the whole. */
    if (run->report == &kt_kernels_report && run->note.size)
        kt_say("%s", kt_buffer_text(&run->note));
    if (for_people && run->report == &kt_findings_report) {
        if (!print_findings(&run->table, SIZE_MAX))
            return kt_fail_memory(error);
    } else {
        kt_print_table(&run->table, style);
    }
    if (for_people)
        print_note(&run->note);
    if (!kt_table_rows(&run->table) && run->report->why_empty)
        kt_say("nothing to list: %s", run->report->why_empty);
    return true;
}

void kt_print_overview(const struct kt_trace *trace)
{
    struct kt_buffer overview = {0};
    kt_overview_of_trace(trace, &overview);
    kt_print_wrapped(stdout, kt_buffer_text(&overview), 0, 0, kt_output_width());
    putchar('\n');
    kt_buffer_free(&overview);
}

/* Fails only without memory. */
static bool print_summary(const struct kt_trace *trace, const struct kt_stats *stats,
                          const kt_findings *findings)
{
    struct kt_table ranges = {0}, sentences = {0};
    struct kt_buffer unjudged = {0};
    bool printed = false;
    if (!kt_stats_table(stats, trace, &ranges))
        goto release;
    if (!kt_findings_table(findings, trace, &sentences))
        goto release;
    kt_print_overview(trace);
    kt_print_table(&ranges, (struct kt_print_style){0});
    if (kt_table_rows(&ranges))
        putchar('\n');
    if (!print_findings(&sentences, SHOWN_FINDINGS))
        goto release;
    kt_findings_describe_unjudged(stats, &unjudged);
    print_note(&unjudged);
    printed = !unjudged.failed;
release:
    kt_table_free(&ranges);
    kt_table_free(&sentences);
    kt_buffer_free(&unjudged);
    return printed;
}

static bool print_without_launches(const struct kt_trace *trace, struct kt_error *error)
{
    kt_print_overview(trace);
    if (!kt_print_ranking(trace, SHOWN_KERNELS, page_width(), error))
        return false;
    return kt_print_notices(trace, error);
}

bool kt_print_summary(const struct kt_trace *trace, const struct kt_wait_rules *rules,
                      struct kt_error *error)
{
    if (!trace->launches.count && kt_ranking_comes_first(trace))
        return print_without_launches(trace, error);
    struct kt_stats stats = {.options.uncovered_rows = true};
    kt_findings findings = {0};
    bool printed = kt_findings_with_stats(&findings, &stats, trace, rules, error);
    if (printed && !print_summary(trace, &stats, &findings))
        printed = kt_fail_memory(error);
    kt_findings_free(&findings);
    kt_stats_free(&stats);
    if (!printed)
        return false;
    /* It comes last, where a terminal still shows it. */
    if (trace->activities.count && kt_ranking_comes_first(trace)) {
        putchar('\n');
        if (!kt_print_ranking(trace, KERNELS_AFTER_TABLES, page_width(), error))
            return false;
    }
    return kt_print_notices(trace, error);
}
