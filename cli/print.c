#include "cli/print.h"

#include "analyze/findings/findings.h"
#include "analyze/findings/notices.h"
#include "analyze/findings/overview.h"
#include "tui/screen/shorten.h"

#include <stdarg.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum {
    PAGE_WIDTH = 100,
    SHOWN_FINDINGS = 5,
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
    kt_strings notices = {0};
    bool listed = kt_notices(trace, &notices, error);
    kt_array_each (notice, &notices)
        kt_say("%s", *notice);
    kt_strings_free(&notices);
    return listed;
}

static int page_width(void)
{
    struct winsize size;
    return ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col
               ? KT_MAX(size.ws_col, NAME_WIDTH_IN_FINDING)
               : PAGE_WIDTH;
}

static const char *kernel_of(const struct kt_table *table, size_t row)
{
    return (const char *)table->texts.bytes + kt_table_cell(table, row, 0)->text_offset;
}

/* Overloads share a name, and differ in their symbols where the table ends in those. */
static bool same_kernel(const struct kt_table *table, size_t a, size_t b)
{
    struct kt_label scratch[2];
    size_t last = table->column_count - 1;
    size_t column = strcmp(table->columns[last].key, "symbol") == 0 ? last : 0;
    return strcmp(kt_table_show(table, a, column, &scratch[0]),
                  kt_table_show(table, b, column, &scratch[1])) == 0;
}

static void print_part(const struct kt_table *table, size_t first, size_t end, bool prefer_ns)
{
    struct kt_column shown[table->column_count];
    struct kt_table part = *table;
    part.cells.items += first * table->column_count;
    part.cells.count = (end - first) * table->column_count;
    memcpy(shown, table->columns, sizeof shown);
    shown[0].heading = NULL;
    part.columns = shown;
    const char *unit = kt_table_fit(&part, prefer_ns, page_width(), shown);
    char *name = kt_shorten(kernel_of(table, first), page_width() - (int)strlen(", in cycles"));
    fputs(first ? "\n" : "", stdout);
    kt_text_write(stdout, name ? name : kernel_of(table, first));
    printf("%s%s\n", unit ? ", in " : "", unit ? unit : "");
    free(name);
    kt_table_print(&part, KT_TABLE_ALIGNED, stdout);
}

void kt_print_table(const struct kt_table *table, struct kt_print_style style)
{
    if (style.format != KT_TABLE_ALIGNED) {
        kt_table_print(table, style.format, stdout);
        return;
    }
    for (size_t first = 0, end, rows = kt_table_rows(table); first < rows; first = end) {
        for (end = first; end < rows && same_kernel(table, first, end);)
            end++;
        print_part(table, first, end, style.prefer_ns);
    }
}

bool kt_print_ranges(const struct kt_trace *trace, struct kt_stats_options options,
                     struct kt_print_style style, struct kt_error *error)
{
    struct kt_stats stats = {.options = options};
    struct kt_table table = {0};
    bool made =
        kt_stats_of_trace(&stats, trace, error) && kt_stats_table(&stats, trace, &table, error);
    if (made)
        kt_print_table(&table, style);
    kt_table_free(&table);
    kt_stats_free(&stats);
    return made;
}

/* Breaks lines between words, and indents all but the first. Writes into `text`. */
static void print_wrapped(char *text, int indent)
{
    int width = page_width(), column = 0;
    for (char *word; (word = strsep(&text, " "));) {
        int length = kt_text_width(word);
        if (column > indent && column + 1 + length > width)
            column = printf("\n%*s", indent, "") - 1;
        else if (column)
            column += printf(" ");
        kt_text_write(stdout, word);
        column += length;
    }
    putchar('\n');
}

static void print_unjudged(const struct kt_stats *stats)
{
    struct kt_buffer text = {0};
    kt_findings_describe_unjudged(stats, &text);
    if (text.size)
        puts(kt_buffer_text(&text));
    kt_buffer_free(&text);
}

static bool print_findings(const kt_findings *findings, const struct kt_stats *stats,
                           const struct kt_trace *trace, size_t most, struct kt_error *error)
{
    puts(findings->count ? "Findings, in the last launch of each kernel" : KT_NO_FINDINGS);
    for (size_t i = 0; i < KT_MIN(findings->count, most); i++) {
        const struct kt_finding *finding = &findings->items[i];
        const struct kt_launch *launch = &trace->launches.items[finding->instance.launch];
        char *name = kt_shorten(trace->kernels.items[launch->kernel].name, NAME_WIDTH_IN_FINDING);
        char *line = name ? kt_text_format("%zu. %s: %s.", i + 1, name, finding->sentence) : NULL;
        free(name);
        if (!line)
            return kt_fail_memory(error);
        print_wrapped(line, (int)strcspn(line, " ") + 1);
        free(line);
    }
    if (findings->count > most)
        printf("'ktrace stats --report findings' has %zu more.\n", findings->count - most);
    print_unjudged(stats);
    return true;
}

bool kt_print_findings(const struct kt_trace *trace, const struct kt_wait_rules *rules,
                       enum kt_table_format format, struct kt_error *error)
{
    kt_findings findings = {0};
    struct kt_table table = {0};
    struct kt_stats stats = {0};
    bool made =
        kt_findings_of_last_launches(&findings, &stats, trace, rules, error) &&
        (format == KT_TABLE_ALIGNED ? print_findings(&findings, &stats, trace, SIZE_MAX, error)
                                    : kt_findings_table(&findings, trace, &table, error));
    if (made && format != KT_TABLE_ALIGNED)
        kt_table_print(&table, format, stdout);
    kt_table_free(&table);
    kt_stats_free(&stats);
    kt_findings_free(&findings);
    return made;
}

void kt_print_overview(const struct kt_trace *trace)
{
    struct kt_buffer overview = {0};
    kt_overview_of_trace(trace, &overview);
    kt_text_write(stdout, kt_buffer_text(&overview));
    fputs("\n\n", stdout);
    kt_buffer_free(&overview);
}

bool kt_print_summary(const struct kt_trace *trace, const struct kt_wait_rules *rules,
                      struct kt_error *error)
{
    struct kt_stats stats = {.options.uncovered_rows = true};
    struct kt_table table = {0};
    kt_findings findings = {0};
    bool made = kt_findings_with_stats(&findings, &stats, trace, rules, error) &&
                kt_stats_table(&stats, trace, &table, error);
    if (made) {
        kt_print_overview(trace);
        kt_print_table(&table, (struct kt_print_style){0});
        fputs(kt_table_rows(&table) ? "\n" : "", stdout);
    }
    made = made && print_findings(&findings, &stats, trace, SHOWN_FINDINGS, error);
    kt_findings_free(&findings);
    kt_table_free(&table);
    kt_stats_free(&stats);
    return made && kt_print_notices(trace, error);
}

bool kt_print_diff(const struct kt_diff *diff, enum kt_table_format format, struct kt_error *error)
{
    struct kt_table table = {0};
    bool made = kt_diff_table(diff, format == KT_TABLE_ALIGNED, &table, error);
    if (made)
        kt_print_table(&table, (struct kt_print_style){.format = format});
    kt_table_free(&table);
    return made;
}
