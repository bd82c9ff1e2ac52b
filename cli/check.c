#include "kernels/harness/check.h"
#include "cli/harness_options.h"
#include "cli/print.h"

#define DEFAULT_OUTPUTS "outputs"

static bool read_repeats(const struct kt_arguments *arguments, uint32_t *repeats,
                         struct kt_error *error)
{
    bool once = kt_argument(arguments, "once");
    *repeats = once ? 0 : KT_DEFAULT_REPEATS;
    if (once && kt_argument(arguments, "repeat"))
        return kt_fail(error, "--once and --repeat exclude each other");
    return kt_argument_count(arguments, "repeat", 0, repeats, error);
}

static bool check(struct kt_runner *runner, const struct kt_harness_request *request,
                  struct kt_error *error)
{
    const char *output = kt_argument(request->arguments, "output");
    struct kt_check checked;
    const struct kt_answer *answer = &checked.answer;
    struct kt_table table;
    uint32_t repeats;
    output = output || !kt_argument(request->arguments, "once") ? output : DEFAULT_OUTPUTS;
    if (!read_repeats(request->arguments, &repeats, error) ||
        !kt_check_run(runner, repeats, output, &checked, error) ||
        (answer->status != KT_STATUS_WRONG &&
         !kt_answer_check(answer, runner->spec.kernel.entry, error)))
        return false;
    bool listed = kt_check_table(runner, &checked, &table, error);
    if (listed && request->format == KT_TABLE_ALIGNED) {
        kt_harness_print_subject(runner, checked.job.binary.configuration);
        fputs("\n\n", stdout);
    }
    if (listed)
        kt_table_print(&table, request->format, stdout);
    kt_table_free(&table);
    if (checked.why_unchecked)
        kt_say("%s, so the values themselves were not checked", checked.why_unchecked);
    if (output)
        kt_say("the outputs are in %s, as NAME.npy", output);
    return listed && kt_answer_check(answer, runner->spec.kernel.entry, error);
}

static int run(const struct kt_arguments *arguments, struct kt_error *error)
{
    struct kt_harness_request request;
    return kt_harness_read_request(arguments, &request, error) &&
                   read_repeats(arguments, &(uint32_t){0}, error)
               ? kt_harness_run(&request, check, error)
               : KT_EXIT_USAGE;
}

static const struct kt_option options[] = {
    {"repeat", 0, "N", "run N more times, and check that the runs agree (default: 10)"},
    {"once", 0, NULL, "run once, and save the outputs as .npy files"},
    {"output", 'o', "DIR", "save them here (default with --once: " DEFAULT_OUTPUTS ")"},
    KT_HARNESS_OPTIONS,
    {0},
};

const struct kt_command kt_check_command = {
    .name = "check",
    .synopsis = "SPEC|DIR [OPTIONS]",
    .summary = "Check a kernel against its reference, and that its runs agree",
    .options = options,
    .min_operands = 1,
    .max_operands = 1,
    .run = run,
};
