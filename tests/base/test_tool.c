#include "base/clock.h"
#include "base/tool.h"
#include "tests/support/support.h"

static struct kt_tool_result result;

static bool run_tool(double seconds, const char *const *arguments)
{
    kt_tool_result_free(&result);
    return kt_tool_run(arguments, seconds, &result, &error);
}

static void arguments_arrive_as_they_are(void **state)
{
    assert_ok(run_tool(20, (const char *[]){"printf", "%s|", "a b", "$(id)", "", NULL}));
    assert_string_equal(kt_buffer_text(&result.out), "a b|$(id)||");
}

static void a_failure_has_the_words_of_the_tool(void **state)
{
    assert_false(
        run_tool(20, (const char *[]){"sh", "-c", "seq 50000; echo no >&2; exit 3", NULL}));
    assert_string_equal(error.message, "sh failed with status 3: no");
    assert_true(kt_text_ends_with(kt_buffer_text(&result.out), "\n50000\n"));
    assert_false(run_tool(20, (const char *[]){"no-such-tool", NULL}));
    assert_contains(error.message, "KTRACE_NO_SUCH_TOOL");
    assert_int_equal(result.status, -1);
}

static void the_time_limit_ends_what_the_tool_started_too(void **state)
{
    assert_false(run_tool(0.1, (const char *[]){"sh", "-c", "(sleep 0.6; touch \"$0\") & sleep 60",
                                                scratch_path("survivor"), NULL}));
    assert_true(result.timed_out);
    assert_contains(error.message, "time limit of 0.1 s");
    kt_sleep(0.7);
    assert_int_equal(run("test -e $SCRATCH/survivor").status, 1);
}

static void the_agent_stays_behind(void **state)
{
    setenv("KTRACE_AGENT_DIRECTORY", "/somewhere", 1);
    setenv("LD_PRELOAD", "libm.so.6:/tmp/ktrace-abcdef/libcuda.so.1", 1);
    assert_ok(run_tool(20, (const char *[]){"env", NULL}));
    unsetenv("LD_PRELOAD");
    assert_contains(kt_buffer_text(&result.out), "LD_PRELOAD=libm.so.6\n");
    assert_lacks(kt_buffer_text(&result.out), "KTRACE_AGENT_DIRECTORY");
}

int main(void)
{
    return RUN_TESTS(TEST(arguments_arrive_as_they_are), TEST(a_failure_has_the_words_of_the_tool),
                     TEST(the_time_limit_ends_what_the_tool_started_too),
                     TEST(the_agent_stays_behind));
}
