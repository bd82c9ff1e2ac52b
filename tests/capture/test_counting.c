/* --auto=all under the mock driver: real PTX goes through the real pass and ptxas, and the mock
 * plays the twins. The traces are the mock's, and their figures mean nothing. */
#include "tests/support/mock.h"
#include "tests/support/toolkit.h"

#define ALL "--auto=all --instrument ptx --no-timeline "
#define TWINNED "$MOCK kernel=twinned "

static void use_module(const char *variables, const char *body)
{
    need_tool("ptxas");
    use_mock_driver();
    const char *ptx = text_of(".version 8.0\n.target sm_90\n.address_size 64\n%s\n"
                              ".visible .entry twinned(.param .align 8 .b8 job[40]) {\n"
                              ".reg .b64 %%rd<2>;\n.reg .b32 %%r<2>;\n"
                              "ld.param.u64 %%rd1, [job];\nld.global.u32 %%r1, [%%rd1];\n"
                              "%s\nst.global.u32 [%%rd1+4], %%r1;\nret;\n}\n",
                              variables, body);
    setenv("MOCK_PTX", ptx, 1);
}

/* A letter for each launch: timed or counted. */
static const char *kinds(void)
{
    const char *letters = "";
    kt_array_each (launch, &trace.launches)
        letters = text_of("%s%c", letters, kt_launch_is_counted(launch) ? 'c' : 't');
    return letters;
}

static void the_second_launch_of_each_shape_is_counted(void **state)
{
    use_module("", "");
    struct outcome outcome = capture(ALL, TWINNED "blocks=2 1-3 blocks=3 4-5 blocks=4 6 runs");
    assert_string_equal(outcome.out, "loaded with waits\nloaded with counts\n6 ran\n");
    assert_string_equal(kinds(), "tcttct");
    assert_int_equal(trace.kernels.count, 1);
    assert_int_equal(trace.launches.items[4].counted_warps, 3);
    assert_int_equal(trace.launches.items[4].accesses.items[0].cost, 3 * 32);
    assert_int_equal(trace.launches.items[5].warp_count, 4);
}

static void a_kernel_that_runs_once_is_timed_and_compiled_once(void **state)
{
    use_module("", "");
    assert_string_equal(capture(ALL, TWINNED "1").out, "loaded with waits\n");
    assert_string_equal(kinds(), "t");
}

static void counting_follows_the_options_and_uses_up_no_quota(void **state)
{
    use_module("", "");
    capture(ALL "--skip 2 --per-shape 2", TWINNED "1-9");
    assert_string_equal(kinds(), "tct");
    capture(ALL "--clobber --count 1", TWINNED "1-9");
    assert_string_equal(kinds(), "t");
    capture("--auto --instrument ptx --no-timeline --clobber", TWINNED "1-3");
    assert_string_equal(kinds(), "ttt");
}

static void a_kernel_that_needs_its_modules_variable_is_only_timed(void **state)
{
    use_module(".global .u32 total;", "red.global.add.u32 [total], %r1;");
    assert_string_equal(capture(ALL, TWINNED "1-3").out, "loaded with waits\n");
    assert_string_equal(kinds(), "ttt");
    assert_contains(trace.kernels.items[0].reason, "not counted: it uses a variable of its module");
}

/* Has ptxas run a line of shell first. */
static void wrap_ptxas(const char *line)
{
    const char *script = text_of("#!/bin/sh\n%s\nexec %s \"$@\"\n", line, need_tool("ptxas"));
    write_file(scratch_path("ptxas"), script, strlen(script));
    run_ok("chmod +x $SCRATCH/ptxas");
}

static void only_the_kernel_that_is_launched_is_compiled_for_counts(void **state)
{
    use_module(".visible .entry other() {\nret;\n}", "");
    wrap_ptxas("echo \"$*\" >$SCRATCH/arguments");
    capture(ALL "--env KTRACE_PTXAS=$SCRATCH/ptxas --env KTRACE_CACHE=", TWINNED "1-3");
    assert_string_equal(kinds(), "tct");
    assert_contains(read_file(scratch_path("arguments")),
                    "--entry twinned,twinned" KT_TWIN_SUFFIX " ");
}

static void compiling_for_counts_has_a_limit(void **state)
{
    use_module("", "");
    wrap_ptxas("case $* in *--entry*) exec sleep 60;; esac");
    capture(ALL "--env KTRACE_PTXAS=$SCRATCH/ptxas --env KTRACE_CACHE=", TWINNED "1-3");
    assert_string_equal(kinds(), "ttt");
    assert_contains(trace.kernels.items[0].reason, "has held the program for 30 s");
}

static void a_copy_that_does_not_compile_blames_the_probes(void **state)
{
    use_module("", "");
    wrap_ptxas("case $* in *--entry*) exit 1;; esac");
    capture(ALL "--env KTRACE_PTXAS=$SCRATCH/ptxas --env KTRACE_CACHE=", TWINNED "1-3");
    assert_contains(trace.kernels.items[0].reason, "does not compile with probes");
}

/* The first launch, which is not recorded, ends only after the launch that would be counted. */
static void no_copy_is_loaded_beside_a_kernel_that_may_await_the_launch(void **state)
{
    use_module("", "");
    struct outcome outcome =
        capture(ALL "--skip 1", TWINNED "stream awaits 1 stream 2 signals 3 runs");
    assert_lacks(outcome.out, "loaded with counts");
    assert_contains(outcome.err, "another kernel was still running");
}

static void reports_take_a_timed_launch_for_the_last(void **state)
{
    use_module("", "");
    capture(ALL, TWINNED "blocks=2 1-2");
    const char *account = run_ok("$KTRACE stats $SCRATCH/out -r account -f tsv").out;
    assert_string_equal(tsv_field(account, "kernel", "twinned", "launch"), "0");
    assert_contains(run_ok("$KTRACE stats $SCRATCH/out -r memory").out, "global_load");
}

int main(void)
{
    return RUN_TESTS(TEST(the_second_launch_of_each_shape_is_counted),
                     TEST(a_kernel_that_runs_once_is_timed_and_compiled_once),
                     TEST(counting_follows_the_options_and_uses_up_no_quota),
                     TEST(a_kernel_that_needs_its_modules_variable_is_only_timed),
                     TEST(only_the_kernel_that_is_launched_is_compiled_for_counts),
                     TEST(compiling_for_counts_has_a_limit),
                     TEST(a_copy_that_does_not_compile_blames_the_probes),
                     TEST(no_copy_is_loaded_beside_a_kernel_that_may_await_the_launch),
                     TEST(reports_take_a_timed_launch_for_the_last));
}
