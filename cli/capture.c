#include "cli/capture.h"

#include "analyze/findings/overview.h"
#include "capture/launcher/auto.h"
#include "capture/launcher/outcome.h"
#include "cli/command.h"
#include "cli/print.h"
#include "cli/print_program.h"
#include "formats/bundle/bundle.h"
#include "formats/open.h"

#include <fcntl.h>
#include <string.h>

/* --auto and the samplers are for whole programs, whose kernels only a timeline can rank. */
static bool read_timeline(const struct kt_arguments *arguments, struct kt_selection *selection,
                          struct kt_error *error)
{
    bool is_wanted = kt_argument(arguments, "timeline");
    bool is_refused = kt_argument(arguments, "no-timeline");
    if (is_wanted && is_refused)
        return kt_fail(error, "--timeline and --no-timeline contradict each other");
    uint32_t level;
    if (!kt_auto_parse(selection->auto_level, &level, error))
        return false;
    selection->instrument = kt_argument(arguments, "instrument");
    bool is_implied = level != KT_AUTO_OFF || selection->stalls || selection->counters;
    selection->timeline = is_wanted || (is_implied && !is_refused);
    return true;
}

static bool read_selection(const struct kt_arguments *arguments, struct kt_selection *selection,
                           struct kt_error *error)
{
    selection->auto_level = kt_argument(arguments, "auto");
    selection->kernel = kt_argument(arguments, "kernel");
    selection->blocks = kt_argument(arguments, "blocks");
    selection->warps = kt_argument(arguments, "warps");
    selection->buffer_size = kt_argument(arguments, "buffer-size");
    selection->when_full = kt_argument(arguments, "when-full");
    selection->lifetimes_only = kt_argument(arguments, "lifetimes-only");
    selection->no_payloads = kt_argument(arguments, "no-payloads");
    selection->start_paused = kt_argument(arguments, "start-paused");
    selection->stalls = kt_argument(arguments, "stalls");
    selection->counters = kt_argument(arguments, "counters");
    if (!read_timeline(arguments, selection, error))
        return false;
    if (!kt_argument_count(arguments, "skip", 0, &selection->skip, error))
        return false;
    if (!kt_argument_count(arguments, "count", 1, &selection->count, error))
        return false;
    if (!kt_argument_count(arguments, "per-shape", 1, &selection->per_shape, error))
        return false;
    return kt_argument_count(arguments, "events-per-warp", 1, &selection->events_per_warp, error);
}

bool kt_argument_check_stray_level(const struct kt_arguments *arguments, const char *word,
                                   struct kt_error *error)
{
    uint32_t level;
    struct kt_error ignored;
    if (kt_argument(arguments, "auto") && kt_auto_parse(word, &level, &ignored))
        return kt_fail(error, "a level follows an equals sign: --auto=%s", word);
    return true;
}

/* In "--auto loops -- ./app", loops would be taken for the program. */
static bool check_auto_spelling(const struct kt_arguments *arguments, struct kt_error *error)
{
    char *const *rest = arguments->rest;
    bool has_option_after_program = rest[0] && rest[1] && rest[1][0] == '-';
    if (!has_option_after_program)
        return true;
    return kt_argument_check_stray_level(arguments, rest[0], error);
}

bool kt_argument_capture(const struct kt_arguments *arguments, const char **variables,
                         struct kt_capture_options *options, struct kt_error *error)
{
    const char *output = kt_argument(arguments, "output"),
               *exports = kt_argument(arguments, "export");
    *options = (struct kt_capture_options){
        .command = arguments->rest,
        .output = output ? output : KT_DEFAULT_TRACE,
        .directory = kt_argument(arguments, "cwd"),
        .variables = variables,
        .clobber = kt_argument(arguments, "clobber"),
        .keep = kt_argument(arguments, "keep"),
        .no_jit_cache = kt_argument(arguments, "no-jit-cache"),
        .no_sources = kt_argument(arguments, "no-sources"),
    };
    kt_array_each (given, &arguments->options)
        if (strcmp(given->option->name, "env") == 0)
            *variables++ = given->value;
    if (!check_auto_spelling(arguments, error))
        return false;
    if (!read_selection(arguments, &options->selection, error))
        return false;
    if (exports && !kt_formats_parse(exports, &options->exports, error))
        return false;
    if (!kt_argument_real(arguments, "timeout", &options->timeout, error))
        return false;
    return kt_capture_check(options, error);
}

static void say_samples(const struct kt_samples *samples)
{
    uint64_t stalls = 0;
    kt_array_each (stall, &samples->stalls)
        stalls += stall->samples;
    if (stalls)
        kt_say("%s samples of stalls are in: ktrace stats --report stalls",
               kt_text_count(stalls).text);
    if (samples->counters.count)
        kt_say("%s samples of counters are in: ktrace stats --report counters",
               kt_text_count(samples->counters.count).text);
}

static bool describe_trace(const struct kt_trace *trace, const struct kt_capture_options *options,
                           struct kt_error *error)
{
    struct kt_buffer overview = {0};
    kt_overview_of_trace(trace, &overview);
    kt_say("recorded %s", kt_buffer_text(&overview));
    kt_buffer_free(&overview);
    if (!kt_say_coverage(trace, error))
        return false;
    say_samples(&trace->samples);
    if (!trace->launches.count && trace->activities.count && !options->selection.auto_level)
        kt_say("--auto adds probes to kernels that have none");
    return kt_print_notices(trace, error);
}

static void say_notes(const struct kt_capture_result *result)
{
    kt_array_each (note, &result->notes)
        kt_say("%s", *note);
}

static bool summarise(const struct kt_capture_result *result,
                      const struct kt_capture_options *options, struct kt_error *error)
{
    if (!result->directory) {
        kt_say("nothing was recorded: %s", result->why_empty.message);
        say_notes(result);
        return true;
    }
    struct kt_trace trace;
    if (!kt_trace_open(&trace, result->directory, error)) {
        kt_trace_free(&trace);
        return false;
    }
    bool described = describe_trace(&trace, options, error);
    kt_trace_free(&trace);
    say_notes(result);
    kt_array_each (file, &result->files)
        if (!kt_text_ends_with(*file, KT_BUNDLE_SUFFIX))
            kt_say("exported %s", *file);
    kt_say("open it with: ktrace view %s", result->directory);
    return described;
}

static int capture(const struct kt_capture_options *options, struct kt_capture_result *result,
                   struct kt_error *error)
{
    bool captured = kt_capture(options, result, error);
    if (result->run.timed_out)
        kt_say("the program ran past --timeout %g, and was ended", options->timeout);
    bool has_outcome = captured || result->directory;
    if (has_outcome && !summarise(result, options, error))
        captured = false;
    if (result->kept)
        kt_say("the raw records are in %s", result->kept);
    if (result->kept && !captured)
        kt_say("to save them: ktrace export %s --bundle -o FILE.ktrace", result->kept);
    int status = result->run.timed_out ? KT_EXIT_TIMED_OUT : result->run.status;
    if (status)
        return status;
    return captured ? KT_EXIT_OK : KT_EXIT_FAILURE;
}

/* Leaves `descriptor` 0 without the option. The program does not inherit it. */
static bool read_result_descriptor(const struct kt_arguments *arguments, uint32_t *descriptor,
                                   struct kt_error *error)
{
    if (!kt_argument_count(arguments, "result-fd", 3, descriptor, error))
        return false;
    if (*descriptor && fcntl((int)*descriptor, F_SETFD, FD_CLOEXEC) != 0)
        return kt_fail_errno(error, "--result-fd %u", *descriptor);
    return true;
}

static int run(const struct kt_arguments *arguments, struct kt_error *error)
{
    uint32_t result_descriptor = 0;
    if (!read_result_descriptor(arguments, &result_descriptor, error))
        return KT_EXIT_USAGE;
    const char **variables = calloc(arguments->options.count + 1, sizeof *variables);
    if (!variables) {
        (void)kt_fail_memory(error);
        return KT_EXIT_FAILURE;
    }
    struct kt_capture_options options;
    struct kt_capture_result result = {0};
    struct kt_buffer tail = {0};
    int status = KT_EXIT_USAGE;
    if (kt_argument_capture(arguments, variables, &options, error)) {
        options.output_tail = result_descriptor ? &tail : NULL;
        status = capture(&options, &result, error);
    }
    if (result_descriptor) {
        struct kt_error failure = status ? *error : (struct kt_error){""};
        if (!kt_outcome_write((int)result_descriptor, &options, &result, failure.message, error))
            status = KT_EXIT_FAILURE;
    }
    kt_capture_result_free(&result);
    kt_buffer_free(&tail);
    free(variables);
    return status;
}

static const struct kt_option options[] = {
    {"output", 'o', "DIR",
     "where the capture goes (default: " KT_DEFAULT_TRACE "); takes %h, %p and %q{VAR}"},
    {"export", 0, "FORMATS", "also write these, such as json,perfetto,html; or all, or none"},
    {"clobber", 0, NULL, "replace the capture that is there, if this run succeeds"},
    {"keep", 0, NULL, "keep the raw records too"},
    {"auto", 0, "[LEVEL]",
     "add probes to kernels that have none: lifetimes, waits, loops, edges, memory or all"},
    {"instrument", 0, "WAY", "how --auto adds them: ptx (compiling), sass (patching) or auto"},
    {"timeline", 0, NULL, "time every kernel, memcpy, memset and NVTX range, traced or not"},
    {"no-timeline", 0, NULL, "leave out the timeline that --auto and --stalls bring"},
    {"stalls", 0, NULL, "sample why warps stall, by instruction; needs permission for counters"},
    {"counters", 0, NULL, "sample the use of tensor cores, DRAM and L2 over time; likewise"},
    {"no-sources", 0, NULL, "leave the annotated source files out of the capture"},
    {"timeout", 0, "SECONDS", "end the program and its children after this long"},
    {"cwd", 0, "DIR", "run the program there"},
    {"env", 0, "NAME=VALUE", "set a variable for the program; may be repeated"},
    {"result-fd", 0, "N", "write the outcome, the files and the output's tail there, as JSON"},
    {"no-jit-cache", 0, NULL, "make JIT compilers build their kernels afresh"},
    {"kernel", 'k', "REGEX", "only kernels whose name or symbol matches"},
    {"skip", 0, "N", "leave out the first N launches of those"},
    {"count", 0, "N", "then record N launches"},
    {"per-shape", 0, "N", "of each kernel and shape, record every other launch until there are N"},
    {"blocks", 0, "A[-B][:STEP]", "only these blocks, by linear index"},
    {"warps", 0, "LIST", "only these warps of each block, such as 0,4-7"},
    {"events-per-warp", 0, "N", "make room for N events in every warp, and count the rest as lost"},
    {"buffer-size", 0, "SIZE", "GPU memory to use (default: 1/16 of what is free, up to 4G)"},
    {"when-full", 0, "wait|drop", "hold a launch until the buffer has room (default), or drop it"},
    {"lifetimes-only", 0, NULL, "only when each warp began and ended"},
    {"no-payloads", 0, NULL, "leave payloads out"},
    {"start-paused", 0, NULL, "record nothing until cudaProfilerStart or ktrace_enable"},
    {0},
};

const struct kt_command kt_capture_command = {
    .name = "capture",
    .synopsis = "[OPTIONS] -- PROGRAM [ARGUMENTS]",
    .summary = "Run a program and record its kernels",
    .options = options,
    .takes_rest = true,
    .run = run,
};
