#include "analyze/findings/notices.h"
#include "analyze/why/verdict.h"
#include "base/tool.h"
#include "cli/capture.h"
#include "cli/filter_options.h"
#include "cli/print.h"
#include "formats/verdict_text.h"

enum {
    LAUNCHES_PER_SHAPE = 3 /* the first is cold, and two more must agree on the probes' cost */
};

struct request {
    enum kt_table_format format;
    bool wants_all, runs_program;
    struct kt_open_options open;
    struct kt_filter_options filter;
};

static bool print_table(struct kt_why *why, enum kt_table_format format, struct kt_error *error)
{
    struct kt_table table;
    bool printed = kt_why_table(why, &table, error);
    if (printed)
        printed = kt_command_print_table(&table, format, error);
    kt_table_free(&table);
    return printed;
}

static bool print(const struct request *request, const struct kt_trace *trace,
                  struct kt_error *error)
{
    size_t most = request->wants_all ? SIZE_MAX : KT_VERDICT_KERNELS;
    size_t most_without_evidence =
        request->wants_all ? SIZE_MAX : KT_VERDICT_KERNELS_WITHOUT_EVIDENCE;
    struct kt_why why;
    bool printed = kt_why_build(&why, trace, most, most_without_evidence, error);
    if (printed && request->format == KT_TABLE_ALIGNED)
        printed = kt_print_why(stdout, kt_output_width(), &why, trace, error);
    else if (printed)
        printed = print_table(&why, request->format, error);
    kt_why_free(&why);
    return printed;
}

/* The verdict has the probes' cost, and from the timeline where it can. One who has just run the
 * program knows the method too. */
static bool print_notices(const struct request *request, const struct kt_trace *trace,
                          struct kt_error *error)
{
    unsigned topics = KT_NOTICES_OF_FAULTS;
    if (!request->runs_program)
        topics |= KT_NOTICES_OF_METHOD;
    return kt_print_notices_on(trace, topics, error);
}

/* A program's capture may be gone by the time that an error is read, so none points to it. */
static bool open_trace(const struct request *request, const char *path, struct kt_trace *trace,
                       struct kt_error *error)
{
    if (!request->runs_program || !request->filter.kernel)
        return kt_open_filtered(trace, path, &request->open, &request->filter, error);
    if (!kt_trace_open_with(trace, path, &request->open, error))
        return false;
    if (!kt_filter_apply(&request->filter, trace, error))
        return kt_fail(error, "the program ran no kernel that matches --kernel %s",
                       request->filter.kernel);
    return true;
}

static bool explain(const struct request *request, const char *path, struct kt_error *error)
{
    struct kt_trace trace;
    bool explained = open_trace(request, path, &trace, error);
    if (explained)
        explained = print_notices(request, &trace, error);
    if (explained)
        explained = print(request, &trace, error);
    kt_trace_free(&trace);
    return explained;
}

static int capture_and_explain(const struct request *request,
                               const struct kt_capture_options *options, bool is_kept,
                               struct kt_error *error)
{
    struct kt_capture_result result = {0};
    bool explained = kt_capture(options, &result, error);
    if (result.run.timed_out)
        kt_say("the program ran past --timeout %g, and was ended", options->timeout);
    kt_array_each (note, &result.notes)
        kt_say("%s", *note);
    if (explained && !result.directory)
        explained = kt_fail(error, "nothing was recorded: %s", result.why_empty.message);
    if (explained)
        explained = explain(request, result.directory, error);
    if (is_kept && result.directory)
        kt_say("open it with: ktrace view %s", result.directory);
    int status = result.run.timed_out ? KT_EXIT_TIMED_OUT : result.run.status;
    kt_capture_result_free(&result);
    if (status)
        return status;
    return explained ? KT_EXIT_OK : KT_EXIT_FAILURE;
}

/* Counting needs the PTX pass. */
static const char *default_level(const struct kt_selection *selection)
{
    bool only_patches = selection->instrument && strcmp(selection->instrument, "sass") == 0;
    return only_patches ? "waits" : "all";
}

/* Without -o the capture is made in `scratch`, so that one run never stands in the next one's way.
 */
static int run_program(const struct kt_arguments *arguments, const struct request *request,
                       const char **variables, const char *scratch, struct kt_error *error)
{
    struct kt_capture_options options;
    if (!kt_argument_capture(arguments, variables, &options, error))
        return KT_EXIT_USAGE;
    struct kt_selection *selection = &options.selection;
    selection->timeline = true;
    if (!selection->auto_level)
        selection->auto_level = default_level(selection);
    if (!selection->stalls && !selection->counters && !kt_argument(arguments, "no-samples"))
        selection->stalls = selection->counters = true;
    if (!selection->per_shape)
        selection->per_shape = LAUNCHES_PER_SHAPE;
    if (scratch) {
        options.output = scratch;
        options.no_sources = true;
    }
    return capture_and_explain(request, &options, !scratch, error);
}

static int prepare_and_run_program(const struct kt_arguments *arguments,
                                   const struct request *request, struct kt_error *error)
{
    char *scratch = NULL;
    if (!kt_argument(arguments, "output")) {
        scratch = kt_tool_make_scratch(error);
        if (!scratch)
            return KT_EXIT_FAILURE;
    }
    int status = KT_EXIT_FAILURE;
    const char **variables = calloc(arguments->options.count + 1, sizeof *variables);
    if (variables)
        status = run_program(arguments, request, variables, scratch, error);
    else
        (void)kt_fail_memory(error);
    free(variables);
    kt_tool_remove_scratch(scratch);
    return status;
}

static const struct kt_option options[] = {
    {"all", 'a', NULL, "explain every kernel, not only the first few"},
    {"kernel", 'k', "REGEX", "only kernels whose name or symbol matches"},
    KT_FORMAT_OPTION,
    KT_TIME_UNIT_OPTION,
    KT_SKIP_DAMAGED_OPTION,
    /* The rest are for a program. */
    {"output", 'o', "DIR", "keep the program's capture there"},
    {"clobber", 0, NULL, "replace the capture that is there, if this run succeeds"},
    {"auto", 0, "[LEVEL]", "the probes to add: all (the default), waits, edges or memory"},
    {"stalls", 0, NULL, "sample only why warps stall"},
    {"counters", 0, NULL, "sample only the use of tensor cores, DRAM and L2"},
    {"no-samples", 0, NULL, "sample neither, as if the GPU's counters were forbidden"},
    {"instrument", 0, "WAY", "how to add them: ptx (compiling), sass (patching) or auto"},
    {"per-shape", 0, "N", "launches to record of each kernel and shape (default: 3)"},
    {"skip", 0, "N", "leave out the first N launches"},
    {"start-paused", 0, NULL, "record nothing until cudaProfilerStart or ktrace_enable"},
    {"buffer-size", 0, "SIZE", "GPU memory to use (default: 1/16 of what is free, up to 4G)"},
    {"timeout", 0, "SECONDS", "end the program and its children after this long"},
    {"cwd", 0, "DIR", "run the program there"},
    {"env", 0, "NAME=VALUE", "set a variable for the program; may be repeated"},
    {"no-jit-cache", 0, NULL, "make JIT compilers build their kernels afresh"},
    {0},
};

static bool check_form(const struct kt_arguments *arguments, struct kt_error *error)
{
    if (*arguments->rest && arguments->operands.count) {
        if (!kt_argument_check_stray_level(arguments, arguments->operands.items[0], error))
            return false;
        return kt_fail(error, "give a trace or a program after --, not both");
    }
    if (arguments->operands.count > 1)
        return kt_fail(error,
                       "'%s' is one argument too many; a program comes after --, as in: "
                       "ktrace why -- python train.py",
                       arguments->operands.items[1]);
    const struct kt_option *first_for_program = options;
    while (strcmp(first_for_program->name, "output") != 0)
        first_for_program++;
    for (const struct kt_option *option = first_for_program; option->name; option++)
        if (!*arguments->rest && kt_argument(arguments, option->name))
            return kt_fail(error, "--%s needs a program: ktrace why -- PROGRAM", option->name);
    bool wants_samples = kt_argument(arguments, "stalls") || kt_argument(arguments, "counters");
    if (wants_samples && kt_argument(arguments, "no-samples"))
        return kt_fail(error, "--no-samples contradicts --stalls and --counters");
    return true;
}

static bool read_request(const struct kt_arguments *arguments, struct request *request,
                         struct kt_error *error)
{
    request->wants_all = kt_argument(arguments, "all");
    request->runs_program = *arguments->rest;
    if (!check_form(arguments, error))
        return false;
    if (!kt_argument_format(arguments, &request->format, error))
        return false;
    if (!kt_argument_open_options(arguments, &request->open, error))
        return false;
    return kt_argument_filter(arguments, &request->filter, error);
}

static int run(const struct kt_arguments *arguments, struct kt_error *error)
{
    struct request request = {0};
    if (!read_request(arguments, &request, error))
        return KT_EXIT_USAGE;
    if (request.runs_program)
        return prepare_and_run_program(arguments, &request, error);
    return explain(&request, kt_argument_trace(arguments), error) ? KT_EXIT_OK : KT_EXIT_FAILURE;
}

const struct kt_command kt_why_command = {
    .name = "why",
    .synopsis = "[OPTIONS] [TRACE | -- PROGRAM [ARGUMENTS]]",
    .summary = "Say why a program's kernels are slow, and what to try",
    .options = options,
    .max_operands = SIZE_MAX, /* check_form tells how to name a program */
    .takes_rest = true,
    .run = run,
};
