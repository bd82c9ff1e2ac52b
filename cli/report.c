#include "cli/report.h"

#include "analyze/notices.h"
#include "analyze/overview.h"
#include "analyze/stats.h"

#include <stdarg.h>
#include <string.h>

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

bool kt_report_notices(const struct kt_trace *trace, struct kt_error *error)
{
    kt_strings notices = {0};
    bool listed = kt_notices(trace, &notices, error);
    kt_array_each (notice, &notices)
        kt_say("%s", *notice);
    kt_strings_free(&notices);
    return listed;
}

bool kt_report_stats(const struct kt_trace *trace, enum kt_table_format format,
                     struct kt_error *error)
{
    struct kt_stats stats = {0};
    struct kt_table table = {0};
    struct kt_buffer overview = {0};
    bool made =
        kt_stats_of_trace(&stats, trace, error) && kt_stats_table(&stats, trace, &table, error);
    if (made && format == KT_TABLE_ALIGNED) {
        kt_overview_of_trace(trace, &overview);
        kt_text_write(stdout, kt_buffer_text(&overview));
        fputs("\n\n", stdout);
    }
    if (made)
        kt_table_print(&table, format, stdout);
    kt_buffer_free(&overview);
    kt_table_free(&table);
    kt_stats_free(&stats);
    return made && kt_report_notices(trace, error);
}
