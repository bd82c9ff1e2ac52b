#include "kernels/harness/tracing.h"

#include "base/tool.h"
#include "capture/launcher/capture.h"

enum {
    LAUNCHES = 5 /* enough for a diff to tell a change from noise */
};

bool kt_trace_configuration(struct kt_runner *runner, uint32_t configuration, const char *output,
                            struct kt_error *error)
{
    struct kt_job compile, run = {.kind = KT_JOB_RUN, .repeats = LAUNCHES};
    kt_runner_plan_compile(runner, configuration, "annotated", &compile);
    compile.annotated = true;
    char *job = NULL;
    if (!kt_runner_compile(runner, &compile, &run.binary, error) ||
        !(job = kt_tool_write_input(runner->directory, "job", &run, sizeof run, error)))
        return false;
    kt_workers_stop(&runner->workers[KT_GPU_WORKER], 1);
    struct kt_capture_options options = {
        .command = (char *[]){runner->command[0], runner->command[1], job, NULL},
        .output = output,
        .selection.skip = 1};
    struct kt_capture_result result;
    bool captured =
        kt_capture(&options, &result, error) &&
        (!result.run.status ||
         kt_fail(error, "the traced run ended with status %d", result.run.status)) &&
        (result.directory || kt_fail(error, "nothing was recorded: %s", result.why_empty.message));
    kt_capture_result_free(&result);
    free(job);
    return captured;
}
