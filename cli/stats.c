#include "cli/command.h"
#include "cli/report.h"
#include "formats/open.h"

static int run(const struct kt_arguments *arguments, struct kt_error *error)
{
    enum kt_table_format format;
    if (!kt_argument_format(arguments, &format, error))
        return KT_EXIT_USAGE;
    struct kt_trace trace;
    bool printed = kt_trace_open(&trace, kt_argument_trace(arguments), error) &&
                   kt_report_stats(&trace, format, error);
    kt_trace_free(&trace);
    return printed ? KT_EXIT_OK : KT_EXIT_FAILURE;
}

const struct kt_command kt_stats_command = {
    .name = "stats",
    .synopsis = "[TRACE] [OPTIONS]",
    .summary = "Print the count and the cycles of every range and mark",
    .options = (const struct kt_option[]){KT_FORMAT_OPTION, {0}},
    .max_operands = 1,
    .run = run,
};
