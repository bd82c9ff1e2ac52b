#include "capture/include/ktrace.h"
#include "capture/launcher/capture.h"
#include "library/sized.h"

#include <string.h>

enum {
    TAIL_LINES = 100
};

struct result {
    struct ktrace_result public;
    struct kt_capture_result capture;
    struct kt_error error;
    struct kt_buffer tail;
    KT_ARRAY(struct ktrace_artifact) artifacts;
};

static bool translate(const struct ktrace_options *given, struct kt_capture_options *options,
                      struct kt_error *error)
{
    struct ktrace_options known;
    if (!kt_sized_copy(&known, sizeof known, given, error))
        return false;
    *options = (struct kt_capture_options){
        .output = known.output ? known.output : "out/",
        .directory = known.cwd,
        .variables = known.env,
        .timeout = known.timeout,
        .selection = {.kernel = known.kernel,
                      .blocks = known.blocks,
                      .warps = known.warps,
                      .buffer_size = known.buffer_size,
                      .auto_level = known.auto_level,
                      .skip = known.skip,
                      .count = known.count,
                      .events_per_warp = known.events_per_warp,
                      .lifetimes_only = known.lifetimes_only,
                      .no_payloads = known.no_payloads,
                      .start_paused = known.start_paused,
                      .timeline = known.timeline},
        .clobber = known.clobber,
        .keep = known.keep,
        .no_jit_cache = known.no_jit_cache,
        .no_sources = known.no_sources,
    };
    return !known.exports || kt_formats_parse(known.exports, &options->exports, error);
}

/* One format's ending may be the end of another's. */
static const char *format_of(const char *path)
{
    const struct kt_exporter *best = NULL;
    for (const struct kt_exporter *exporter = kt_exporters; exporter->name; exporter++)
        if (kt_text_ends_with(path, exporter->ending) &&
            (!best || strlen(exporter->ending) > strlen(best->ending)))
            best = exporter;
    return best ? best->name : "";
}

static const char *last_lines(struct kt_buffer *output)
{
    const char *text = kt_buffer_text(output), *start = text + strlen(text);
    for (int lines = 0; start > text; start--)
        if (start[-1] == '\n' && *start && ++lines == TAIL_LINES)
            break;
    return start;
}

static bool went_well(const struct kt_capture_options *options,
                      const struct kt_capture_result *capture, struct kt_error *error)
{
    const char *program = options->command[0];
    if (capture->run.timed_out)
        return kt_fail(error, "%s ran past the timeout of %g s", program, options->timeout);
    if (capture->run.signal)
        return kt_fail(error, "%s was ended by signal %d (%s)", program, capture->run.signal,
                       strsignal(capture->run.signal));
    if (capture->run.status)
        return kt_fail(error, "%s exited with status %d", program, capture->run.status);
    if (capture->run.interrupted)
        return kt_fail(error, "%s was interrupted", program);
    return capture->directory ||
           kt_fail(error, "nothing was recorded: %.900s", capture->why_empty.message);
}

struct ktrace_result *ktrace_profile(const char *const *command,
                                     const struct ktrace_options *options)
{
    struct result *result = calloc(1, sizeof *result);
    if (!result)
        return NULL;
    struct kt_capture_options plan = {0};
    bool succeeded = translate(options, &plan, &result->error);
    plan.command = (char *const *)command;
    plan.output_tail = &result->tail;
    succeeded = succeeded && kt_capture(&plan, &result->capture, &result->error) &&
                went_well(&plan, &result->capture, &result->error);
    kt_array_each (path, &result->capture.files)
        if (!kt_array_push(&result->artifacts, (struct ktrace_artifact){format_of(*path), *path}))
            succeeded = kt_fail_memory(&result->error);
    result->public = (struct ktrace_result){
        .error = succeeded ? NULL : result->error.message,
        .exit_status = result->capture.run.pid ? result->capture.run.status : -1,
        .timed_out = result->capture.run.timed_out,
        .output_tail = last_lines(&result->tail),
        .directory = result->capture.directory,
        .artifact_count = result->artifacts.count,
        .artifacts = result->artifacts.items,
    };
    return &result->public;
}

struct ktrace_result *ktrace_run(int (*function)(int argc, char **argv), int argc, char **argv,
                                 const struct ktrace_options *options)
{
    if (getenv(KT_DIRECTORY_VARIABLE))
        exit(function(argc, argv));
    char *program = realpath("/proc/self/exe", NULL);
    const char **command = calloc((size_t)KT_MAX(argc, 1) + 1, sizeof *command);
    struct ktrace_result *result = NULL;
    if (command) {
        command[0] = program ? program : "/proc/self/exe";
        for (int i = 1; i < argc; i++)
            command[i] = argv[i];
        result = ktrace_profile(command, options);
    }
    free(command);
    free(program);
    return result;
}

const char *ktrace_result_path(const struct ktrace_result *result, const char *format)
{
    const char *path = NULL;
    for (size_t i = 0; result && i < result->artifact_count; i++) {
        if (strcmp(result->artifacts[i].format, format) != 0)
            continue;
        if (path)
            return NULL;
        path = result->artifacts[i].path;
    }
    return path;
}

void ktrace_result_free(struct ktrace_result *result)
{
    struct result *whole = (struct result *)result;
    if (!whole)
        return;
    kt_capture_result_free(&whole->capture);
    kt_buffer_free(&whole->tail);
    kt_array_free(&whole->artifacts);
    free(whole);
}
