#include "analyze/ranges/outliers.h"
#include "analyze/ranges/overlap.h"
#include "analyze/schedule/schedule.h"
#include "analyze/sync/barriers.h"
#include "analyze/sync/checkpoints.h"
#include "analyze/sync/role_stats.h"
#include "cli/filter_options.h"
#include "cli/print.h"
#include "model/pattern.h"

#include <string.h>

/* The options that only some reports take. */
enum {
    TAKES_BY = 1,
    TAKES_NAME = 2,
    TAKES_SUBTRACTION = 4
};

struct report {
    const char *name;
    unsigned takes;
    /* `sites` says of each whether --name chooses it, if the report takes that; else whether it is
     * a wait. NULL for the reports that run() knows. */
    bool (*make)(const struct kt_trace *trace, const bool *sites, struct kt_table *table,
                 struct kt_error *error);
    enum kt_schedule_rows schedule;
    const char *why_empty;
};

static const struct report reports[] = {
    {"ranges", TAKES_BY | TAKES_NAME | TAKES_SUBTRACTION, NULL, 0, NULL},
    {"findings", 0, NULL, 0, NULL},
    {"checkpoints", TAKES_NAME | TAKES_SUBTRACTION, kt_checkpoint_table, 0,
     "no chosen mark can be timed from its warp's start or another mark; KTRACE_MARK adds one"},
    {"roles", 0, kt_role_table, 0, "there are no warps"},
    {"barriers", 0, kt_barrier_table, 0,
     "no two warps of a block meet in a wait that is measured in full; --wait names further waits"},
    {"overlap", TAKES_NAME, kt_overlap_table, 0, "no block runs two of the ranges"},
    {"outliers", TAKES_NAME | TAKES_SUBTRACTION, kt_outlier_table, 0,
     "no range ever takes over five times its median"},
    {"grid", 0, NULL, KT_SCHEDULE_LAUNCHES, "there are no launches"},
    {"sms", 0, NULL, KT_SCHEDULE_SMS, "the trace does not say which SM ran a block"},
    {"blocks", 0, NULL, KT_SCHEDULE_BLOCKS, "the trace does not say which block a warp is of"},
    {"residency", 0, NULL, KT_SCHEDULE_RESIDENCY,
     "the trace does not say where and when blocks ran"},
};

static const struct report *const ranges = &reports[0], *const findings = &reports[1];

struct request {
    const struct report *report;
    struct kt_print_style style;
    struct kt_open_options open;
    struct kt_filter_options filter;
    struct kt_wait_rules waits;
    const char *names;
    unsigned by;
};

static bool read_report(const struct kt_arguments *arguments, struct request *request,
                        struct kt_error *error)
{
    static const char *const limited[] = {"by", "name", "subtract-probes"};
    const char *name = kt_argument(arguments, "report");
    for (size_t i = 0; i < KT_COUNT(reports); i++)
        if (strcmp(reports[i].name, name ? name : ranges->name) == 0)
            request->report = &reports[i];
    if (!request->report)
        return kt_fail(error,
                       "'%s' is not a report; use ranges, findings, checkpoints, roles, barriers, "
                       "overlap, outliers, grid, sms, blocks or residency",
                       name);
    for (size_t i = 0; i < KT_COUNT(limited); i++)
        if (kt_argument(arguments, limited[i]) && !(request->report->takes >> i & 1))
            return kt_fail(error, "--%s does not apply to --report %s", limited[i], name);
    return true;
}

static bool read_request(const struct kt_arguments *arguments, struct request *request,
                         struct kt_error *error)
{
    request->names = kt_argument(arguments, "name");
    request->style.prefer_ns = kt_argument(arguments, "ns");
    kt_array_each (given, &arguments->options)
        if (strcmp(given->option->name, "by") == 0 &&
            !kt_stats_parse_keys(given->value, &request->by, error))
            return false;
    return read_report(arguments, request, error) &&
           kt_argument_format(arguments, &request->style.format, error) &&
           kt_argument_open_options(arguments, &request->open, error) &&
           kt_argument_filter(arguments, &request->filter, error) &&
           kt_argument_waits(arguments, &request->waits, error) &&
           kt_pattern_check("--name", request->names, error);
}

static bool print_table(const struct request *request, const struct kt_trace *trace,
                        const bool *sites, struct kt_error *error)
{
    const struct report *report = request->report;
    struct kt_table table = {0};
    bool made = report->make ? report->make(trace, sites, &table, error)
                             : kt_schedule_table(trace, report->schedule, &table, error);
    if (made)
        kt_print_table(&table, request->style);
    if (made && !kt_table_rows(&table))
        kt_say("nothing to list: %s", report->why_empty);
    kt_table_free(&table);
    return made;
}

static bool print_report(const struct request *request, const struct kt_trace *trace,
                         struct kt_error *error)
{
    bool for_people = request->style.format == KT_TABLE_ALIGNED;
    if (for_people)
        kt_print_overview(trace);
    if (request->report == findings)
        return kt_print_findings(trace, &request->waits, request->style.format, error);
    bool *sites = request->report->takes & TAKES_NAME
                      ? kt_pattern_sites(trace, request->names, error)
                      : kt_waits_assign(trace, &request->waits, error);
    struct kt_stats_options options = {.by = request->by,
                                       .chosen = sites,
                                       .uncovered_rows = for_people && !request->names,
                                       .probes_subtracted = request->filter.subtract_probes};
    bool printed =
        sites && (request->report == ranges ? kt_print_ranges(trace, options, request->style, error)
                                            : print_table(request, trace, sites, error));
    free(sites);
    return printed;
}

static bool check_names(const struct kt_trace *trace, const char *names, struct kt_error *error)
{
    bool *chosen = kt_pattern_sites(trace, names, error), found = !names;
    if (!chosen)
        return false;
    for (size_t i = 0; i < trace->sites.count; i++)
        found = found || (chosen[i] && trace->sites.items[i].kind != KT_SITE_ROLE);
    free(chosen);
    return found ||
           kt_fail(error, "no range or mark matches --name %s; leave it out to list them", names);
}

/* Findings join the table of ranges unless that was shaped in any way. */
static bool wants_summary(const struct kt_arguments *arguments, const struct request *request)
{
    return !kt_argument(arguments, "report") && request->style.format == KT_TABLE_ALIGNED &&
           !request->style.prefer_ns && !request->by && !request->names &&
           !request->filter.subtract_probes;
}

static int run(const struct kt_arguments *arguments, struct kt_error *error)
{
    struct request request = {0};
    if (!read_request(arguments, &request, error))
        return KT_EXIT_USAGE;
    struct kt_trace trace;
    bool printed = kt_open_filtered(&trace, kt_argument_trace(arguments), &request.open,
                                    &request.filter, error) &&
                   check_names(&trace, request.names, error) &&
                   (wants_summary(arguments, &request)
                        ? kt_print_summary(&trace, &request.waits, error)
                        : print_report(&request, &trace, error) && kt_print_notices(&trace, error));
    if (printed && request.filter.subtract_probes)
        kt_say(KT_SUBTRACTION_NOTICE);
    kt_trace_free(&trace);
    return printed ? KT_EXIT_OK : KT_EXIT_FAILURE;
}

static const struct kt_option options[] = {
    KT_FORMAT_OPTION,
    {"report", 'r', "NAME",
     "ranges (the default), findings, checkpoints, roles, barriers,\n"
     "                               overlap, outliers, grid, sms, blocks or residency"},
    {"by", 0, "KEYS", "split ranges by launch, role, sm, block, warp, occurrence or payload"},
    {"name", 'n', "REGEX", "only ranges and marks whose name matches"},
    {"ns", 0, NULL, "show the table in ns; the other formats always have both units"},
    KT_FILTER_OPTIONS,
    KT_WAIT_OPTIONS,
    KT_SUBTRACT_OPTION,
    KT_TIME_UNIT_OPTION,
    {0},
};

const struct kt_command kt_stats_command = {
    .name = "stats",
    .synopsis = "[TRACE] [OPTIONS]",
    .summary = "Print where the time goes, and what makes a kernel slow",
    .options = options,
    .max_operands = 1,
    .run = run,
};
