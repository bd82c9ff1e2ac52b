/* How ktrace capture starts, feeds and ends a program. */
#include "tests/support/mock.h"

#include <unistd.h>

#define CAPTURE "$KTRACE capture -o $SCRATCH/out "

static void input_output_and_status_pass_through(void **state)
{
    struct outcome outcome = run("echo hello | " CAPTURE "-- sh -c 'cat; echo oh >&2; exit 7'");
    assert_int_equal(outcome.status, 7);
    assert_string_equal(outcome.out, "hello\n");
    assert_contains(outcome.err, "oh\nktrace: nothing was recorded");
    assert_int_equal(run(CAPTURE "-- ./no-such-program").status, 127);
    assert_int_equal(run("env --ignore-signal=CHLD " CAPTURE "-- false").status, 1);
    run_ok("test ! -e $SCRATCH/out");
}

static void options_are_checked_before_the_program_starts(void **state)
{
    static const char *const cases[][2] = {{"--export svg", "'svg'"},
                                           {"--timeout -1", "not negative"},
                                           {"--cwd /no/such", "directory"},
                                           {"--env NAME", "NAME=VALUE"},
                                           {"--env =1", "NAME=VALUE"},
                                           {"--auto=every", "'every'"},
                                           {"--timeline --no-timeline", "contradict"},
                                           {"--auto loops", "--auto=loops"},
                                           {"--kernel '('", "regular"},
                                           {"--blocks 5-1", "--blocks"},
                                           {"--warps 32", "--warps"},
                                           {"--buffer-size 1K", "64K"},
                                           {"-o a%", "after %"},
                                           {"-o a%z", "after %"},
                                           {"-o %qRANK", "braces"},
                                           {"-o '%q{NOT_SET}'", "NOT_SET is not set"}};
    for (size_t i = 0; i < KT_COUNT(cases); i++) {
        struct outcome outcome = run(CAPTURE "%s -- echo started", cases[i][0]);
        assert_int_equal(outcome.status, 2);
        assert_string_equal(outcome.out, "");
        assert_contains(outcome.err, cases[i][1]);
    }
}

static void the_program_gets_its_directory_and_variables(void **state)
{
    assert_string_equal(
        run_ok("A=old " CAPTURE "--cwd /usr --env A=1=2 --env 'B=$x y' -- sh -c 'echo $PWD $A $B'")
            .out,
        "/usr 1=2 $x y\n");
}

static void jit_caches_are_fresh_and_go_with_the_run(void **state)
{
    const char *cache = run_ok("TRITON_CACHE_DIR=/old " CAPTURE "--no-jit-cache -- sh -c "
                               "'test $CUDA_CACHE_DISABLE = 1 && mkdir $TRITON_CACHE_DIR && "
                               "printf %%s $TRITON_CACHE_DIR'")
                            .out;
    assert_contains(cache, "/ktrace-");
    assert_int_not_equal(access(cache, F_OK), 0);
}

static void assert_grandchild_is_gone(void)
{
    run_ok("pid=$(cat $SCRATCH/pid) && ! grep -s '^State:.[RS]' /proc/$pid/status");
}

static void a_timeout_ends_the_whole_group(void **state)
{
    struct outcome outcome =
        run(CAPTURE "--timeout 0.5 -- sh -c 'sleep 60 & echo $! >$SCRATCH/pid; wait'");
    assert_int_equal(outcome.status, 124);
    assert_contains(outcome.err, "ran past --timeout 0.5");
    assert_grandchild_is_gone();
}

static void an_interrupt_ends_the_whole_group(void **state)
{
    struct outcome outcome =
        run("env --default-signal=INT " CAPTURE
            "-- sh -c 'sleep 60 & echo $! >$SCRATCH/pid; kill -INT $PPID; wait'");
    assert_int_equal(outcome.status, 130);
    assert_grandchild_is_gone();
}

static void an_empty_capture_says_why(void **state)
{
    static const char *const cases[][2] = {{"-- true", "did not use CUDA"},
                                           {"-- $MOCK start", "launched no kernel"},
                                           {"-- $MOCK bare", "-DKTRACE"},
                                           {"-- $MOCK bare", "stale JIT cache"},
                                           {"--kernel other -- $MOCK 1", "matches --kernel"},
                                           {"--kernel other -- $MOCK bare", "matches --kernel"},
                                           {"--start-paused -- $MOCK 1", "recording was off"}};
    use_mock_driver();
    for (size_t i = 0; i < KT_COUNT(cases); i++)
        assert_contains(run_ok(CAPTURE "%s", cases[i][0]).err, cases[i][1]);
    assert_lacks(run_ok(CAPTURE "--no-jit-cache -- $MOCK bare").err, "stale");
    assert_contains(run(CAPTURE "-- false").err, "ended with status 1 before it launched");
}

static void notes_reach_the_trace_or_else_the_terminal(void **state)
{
    use_mock_driver();
    const char *script = "sh -c 'echo take note >$KTRACE_AGENT_DIRECTORY/$$.notes; exec $MOCK $0'";
    capture("", text_of("%s 1", script));
    assert_string_equal(notices(), "take note\n");
    assert_contains(run_ok(CAPTURE "--clobber -- %s bare", script).err, "ktrace: take note\n");
}

static void each_process_has_a_bundle(void **state)
{
    use_mock_driver();
    capture("", "sh -c 'RANK=1 $MOCK 1; RANK=0 $MOCK 0; $MOCK enable fork 2'");
    assert_string_equal(launch_numbers(), "0 1 2x2");
    assert_int_equal(trace.processes.count, 4);
    assert_int_equal(trace.processes.items[2].rank, 0);
    assert_int_equal(trace.processes.items[3].rank, 1);
}

/* The compiler starts after the agent, so its exit handler runs before the agent's. */
static void the_exit_does_not_need_the_compiler_of_the_driver(void **state)
{
    static const char *const kernels[] = {"numbered", "old"};
    for (size_t i = 0; i < KT_COUNT(kernels); i++) {
        use_mock_driver();
        capture("", text_of("$MOCK kernel=%s 1 compile", kernels[i]));
        assert_string_equal(launch_numbers(), "1");
        assert_string_equal(fault_notices(), "");
    }
}

static void a_profiler_of_the_program_reaches_its_own_cupti(void **state)
{
    use_mock_driver();
    assert_string_equal(capture("--timeline", "$MOCK profiler 1").out, "abc7\n");
    assert_contains(notices(), "no timeline");
}

static void the_threads_of_the_agent_do_not_race(void **state)
{
    use_mock_driver();
    if (run("setarch -R $BUILD/mock-tsan/program").status)
        skip_because("ThreadSanitizer cannot run here, or beside another sanitizer");
    static const char *const cases[] = {
        "-- $RACING threads", "--buffer-size 64K -- $RACING blocks=3 warps=2 threads",
        "-- $RACING kernel=crowded threads", "-- $RACING kernel=old threads"};
    for (size_t i = 0; i < KT_COUNT(cases); i++) {
        struct outcome outcome = run_ok(
            "export LD_LIBRARY_PATH=$BUILD/mock-tsan; "
            "export KTRACE_AGENT=$BUILD/mock-tsan/libktrace-agent.so; "
            "RACING=$BUILD/mock-tsan/program; timeout -k 5 120 setarch -R " CAPTURE "--clobber %s",
            cases[i]);
        assert_lacks(outcome.err, "ThreadSanitizer");
        open_trace(scratch_path("out"));
        assert_int_equal(trace.launches.count, 8 * 45);
        assert_lacks(launch_numbers(), "x");
    }
}

static void the_doctor_says_how_to_mend_what_is_wrong(void **state)
{
    use_mock_driver();
    struct outcome outcome =
        run("KTRACE_AGENT=/no/agent CUDA_INJECTION64_PATH=/x $KTRACE doctor -f tsv");
    assert_int_equal(outcome.status, 1);
    assert_string_equal(tsv_field(outcome.out, "check", "driver", "state"), "ok");
    assert_string_equal(tsv_field(outcome.out, "check", "GPU", "found"),
                        "0: Mock GPU, sm_90, 64 SMs");
    assert_contains(tsv_field(outcome.out, "check", "timer", "found"), "ran no kernel");
    assert_contains(tsv_field(outcome.out, "check", "agent", "remedy"), "KTRACE_AGENT");
    assert_contains(outcome.out, "warning\tCUDA_INJECTION64_PATH is set");
}

static void auto_brings_a_timeline_unless_told_not_to(void **state)
{
    static const char *const command =
        "$KTRACE capture %s -o $SCRATCH/out -- sh -c 'echo $NVTX_INJECTION64_PATH'";
    use_mock_driver();
    assert_contains(run_ok(command, "--auto").out, "libktrace-agent.so");
    assert_string_equal(run_ok(command, "--auto --no-timeline").out, "\n");
    assert_string_equal(run_ok(command, "--auto=off").out, "\n");
}

static void a_missing_watch_of_cupti_is_told_and_stops_nothing(void **state)
{
    use_mock_driver();
    struct outcome outcome =
        run_ok("mkdir $SCRATCH/bare && cp $KTRACE $BUILD/libktrace-agent.so $SCRATCH/bare && "
               "$SCRATCH/bare/ktrace capture --auto -o $SCRATCH/out -- echo ran");
    assert_string_equal(outcome.out, "ran\n");
    assert_contains(outcome.err, "libktrace-cupti-watch.so is missing");
}

int main(void)
{
    return RUN_TESTS(
        TEST(input_output_and_status_pass_through),
        TEST(options_are_checked_before_the_program_starts),
        TEST(the_program_gets_its_directory_and_variables),
        TEST(jit_caches_are_fresh_and_go_with_the_run), TEST(a_timeout_ends_the_whole_group),
        TEST(an_interrupt_ends_the_whole_group), TEST(an_empty_capture_says_why),
        TEST(notes_reach_the_trace_or_else_the_terminal), TEST(each_process_has_a_bundle),
        TEST(the_exit_does_not_need_the_compiler_of_the_driver),
        TEST(a_profiler_of_the_program_reaches_its_own_cupti),
        TEST(auto_brings_a_timeline_unless_told_not_to),
        TEST(a_missing_watch_of_cupti_is_told_and_stops_nothing),
        TEST(the_threads_of_the_agent_do_not_race),
        TEST(the_doctor_says_how_to_mend_what_is_wrong));
}
