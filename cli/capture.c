#include "capture/launcher/capture.h"
#include "analyze/overview.h"
#include "cli/command.h"
#include "cli/report.h"
#include "formats/open.h"

static bool read_options(const struct kt_arguments *arguments, struct kt_capture_options *options,
                         struct kt_error *error)
{
    const char *output = kt_argument(arguments, "output");
    *options = (struct kt_capture_options){
        .command = arguments->rest,
        .output = output ? output : KT_DEFAULT_TRACE,
        .clobber = kt_argument(arguments, "clobber"),
        .keep = kt_argument(arguments, "keep"),
    };
    struct kt_selection *selection = &options->selection;
    selection->kernel = kt_argument(arguments, "kernel");
    selection->blocks = kt_argument(arguments, "blocks");
    selection->warps = kt_argument(arguments, "warps");
    selection->buffer_size = kt_argument(arguments, "buffer-size");
    selection->lifetimes_only = kt_argument(arguments, "lifetimes-only");
    selection->no_payloads = kt_argument(arguments, "no-payloads");
    selection->start_paused = kt_argument(arguments, "start-paused");
    return kt_argument_count(arguments, "skip", 0, &selection->skip, error) &&
           kt_argument_count(arguments, "count", 1, &selection->count, error) &&
           kt_argument_count(arguments, "events-per-warp", 1, &selection->events_per_warp, error) &&
           kt_capture_check(options, error);
}

static bool summarise(const struct kt_capture_result *result, struct kt_error *error)
{
    if (!result->directory) {
        kt_say("nothing was recorded: %s", result->why_empty.message);
        return true;
    }
    struct kt_trace trace;
    struct kt_buffer overview = {0};
    bool opened = kt_trace_open(&trace, result->directory, error);
    if (opened) {
        kt_overview_of_trace(&trace, &overview);
        kt_say("recorded %s", kt_buffer_text(&overview));
        opened = kt_report_notices(&trace, error);
        kt_say("open it with: ktrace view %s", result->directory);
    }
    kt_buffer_free(&overview);
    kt_trace_free(&trace);
    return opened;
}

static int run(const struct kt_arguments *arguments, struct kt_error *error)
{
    struct kt_capture_options options;
    struct kt_capture_result result;
    if (!read_options(arguments, &options, error))
        return KT_EXIT_USAGE;
    bool captured = kt_capture(&options, &result, error) && summarise(&result, error);
    if (result.kept)
        kt_say("the raw records are in %s", result.kept);
    int status = result.run.status ? result.run.status : captured ? KT_EXIT_OK : KT_EXIT_FAILURE;
    kt_capture_result_free(&result);
    return status;
}

static const struct kt_option options[] = {
    {"output", 'o', "DIR", "where the capture goes (default: " KT_DEFAULT_TRACE ")"},
    {"clobber", 0, NULL, "replace the capture that is there, if this run succeeds"},
    {"keep", 0, NULL, "keep the raw records too"},
    {"kernel", 'k', "REGEX", "only kernels whose name or symbol matches"},
    {"skip", 0, "N", "leave out the first N launches of those"},
    {"count", 0, "N", "then record N launches"},
    {"blocks", 0, "A[-B][:STEP]", "only these blocks, by linear index"},
    {"warps", 0, "LIST", "only these warps of each block, such as 0,4-7"},
    {"events-per-warp", 0, "N", "make room for N events in every warp, and count the rest as lost"},
    {"buffer-size", 0, "SIZE", "GPU memory to use (default: 1/16 of what is free, up to 4G)"},
    {"lifetimes-only", 0, NULL, "only when each warp began and ended"},
    {"no-payloads", 0, NULL, "leave payloads out"},
    {"start-paused", 0, NULL, "record nothing until cudaProfilerStart"},
    {0},
};

const struct kt_command kt_capture_command = {
    .name = "capture",
    .synopsis = "[OPTIONS] -- PROGRAM [ARGUMENTS]",
    .summary = "Run a program and record its annotated kernels",
    .options = options,
    .takes_rest = true,
    .run = run,
};
