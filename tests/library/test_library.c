#include "tests/support/mock.h"

#include "capture/include/ktrace.h"

static struct ktrace_result *result;

static void profile(const char *script, struct ktrace_options options)
{
    if (!options.size)
        options.size = sizeof options;
    options.output = scratch_path("out");
    ktrace_result_free(result);
    result = ktrace_profile((const char *[]){"sh", "-c", script, NULL}, &options);
}

static void a_profile_gives_its_paths_by_format(void **state)
{
    use_mock_driver();
    profile("$MOCK $NUMBER",
            (struct ktrace_options){.exports = "all", .env = (const char *[]){"NUMBER=4", NULL}});
    assert_null(result->error);
    assert_string_equal(ktrace_result_path(result, "html"), scratch_path("out/trace.html"));
    for (size_t i = 0; i < result->artifact_count; i++)
        assert_ptr_equal(ktrace_result_path(result, result->artifacts[i].format),
                         result->artifacts[i].path);
    open_trace(ktrace_result_path(result, "bundle"));
    assert_string_equal(launch_numbers(), "4");

    profile("$MOCK 1; $MOCK 2", (struct ktrace_options){.clobber = true});
    assert_int_equal(result->artifact_count, 2);
    assert_null(ktrace_result_path(result, "bundle"));
    assert_null(ktrace_result_path(result, "html"));
}

static void a_failure_gives_the_status_and_the_last_lines(void **state)
{
    run_ok("rm -rf $SCRATCH/out");
    profile("seq 150; exit 5", (struct ktrace_options){0});
    assert_string_equal(result->error, "sh exited with status 5");
    assert_int_equal(result->exit_status, 5);
    assert_string_equal(result->output_tail, run_ok("seq 51 150").out);
    profile("echo stuck >&2; exec sleep 60", (struct ktrace_options){.timeout = 0.5});
    assert_true(result->timed_out);
    assert_string_equal(result->output_tail, "stuck\n");
    profile("true", (struct ktrace_options){0});
    assert_contains(result->error, "nothing was recorded");
    profile("true", (struct ktrace_options){.exports = "svg"});
    assert_int_equal(result->exit_status, -1);
}

static void options_of_other_versions_are_read_by_their_size(void **state)
{
    profile("exit 5", (struct ktrace_options){.size = offsetof(struct ktrace_options, exports),
                                              .exports = "unseen"});
    assert_int_equal(result->exit_status, 5);
    struct {
        struct ktrace_options known;
        size_t future;
    } newer = {.known = {.size = sizeof newer, .output = scratch_path("out")}};
    for (; newer.future < 2; newer.future++) {
        ktrace_result_free(result);
        result = ktrace_profile((const char *[]){"false", NULL}, &newer.known);
        assert_contains(result->error, newer.future ? "too old" : "status 1");
    }
    profile("true", (struct ktrace_options){.size = 1});
    assert_contains(result->error, "sizeof");
}

static void a_program_can_run_itself_under_capture(void **state)
{
    use_mock_driver();
    const char *path = run_ok("$MOCK rerun $SCRATCH/out 6 7 | tr -d '\\n'").out;
    open_trace(path);
    assert_string_equal(launch_numbers(), "6 7");
    assert_contains(run_ok("$MOCK rerun $SCRATCH/second fail").out, "exited with status 3");
}

static void enables_and_disables_nest(void **state)
{
    use_mock_driver();
    const char *steps = "$MOCK state 0 enable enable state 1 disable state 2 disable state 3 "
                        "disable enable state 4";
    assert_string_equal(capture("--start-paused", steps).out, "-++-+");
    assert_string_equal(launch_numbers(), "1 2 4");
    assert_string_equal(capture("", steps).out, "+++-+");
    assert_string_equal(launch_numbers(), "0 1 2 4");
    assert_string_equal(run_ok("%s session state end", steps).out, "------");
}

static void a_session_restores_what_it_changed(void **state)
{
    use_mock_driver();
    assert_string_equal(
        capture("--start-paused", "$MOCK session enable 1 end state 2 enable 3 disable 4").out,
        "-");
    assert_int_equal(trace.launches.count, 2);
    assert_string_equal(span_payload(need_span(0, "number", 0)), "");
    load_launch(1);
    assert_string_equal(span_payload(need_span(0, "number", 0)), "3");
}

int main(void)
{
    return RUN_TESTS(TEST(a_profile_gives_its_paths_by_format),
                     TEST(a_failure_gives_the_status_and_the_last_lines),
                     TEST(options_of_other_versions_are_read_by_their_size),
                     TEST(a_program_can_run_itself_under_capture), TEST(enables_and_disables_nest),
                     TEST(a_session_restores_what_it_changed));
}
