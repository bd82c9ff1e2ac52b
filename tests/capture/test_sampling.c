/* --stalls and --counters under the mock driver and the mock CUPTI, whose figures are made up. */
#include "analyze/samples/stalls.h"
#include "tests/support/mock.h"

#include <unistd.h>

#define BOTH "--stalls --counters "
#define GEMM "kernel=cublas_gemm "
#define STREAMING "kernel=streaming "
#define STEP GEMM "1 " STREAMING "2 "
#define TRAINING "$MOCK " STEP STEP STEP STEP STEP STEP STEP STEP "runs"

static void use_mock_cupti(const char *misfortune)
{
    use_mock_driver();
    const char *driver = getenv("LD_LIBRARY_PATH");
    if (access(text_of("%s/cupti", driver), F_OK) != 0)
        skip_because("the mock CUPTI needs the headers of CUDA 12.6");
    setenv("LD_LIBRARY_PATH", text_of("%s/cupti:%s", driver, driver), 1);
    setenv("MOCK_CUPTI", misfortune, 1);
}

static const char *report(const char *name)
{
    return run_ok("$KTRACE stats $SCRATCH/out -r %s -f tsv", name).out;
}

/* The mock gives each run 100 samples. */
static const char *stall_samples(const char *kernel)
{
    return tsv_field(report("stalls"), "kernel", kernel, "samples");
}

static double percent_of(const char *kernel, const char *column)
{
    return strtod(tsv_field(report("counters"), "kernel", kernel, column), NULL);
}

static size_t count_in(const char *text, const char *part)
{
    size_t count = 0;
    for (; (text = strstr(text, part)); text++)
        count++;
    return count;
}

static void stalls_cover_a_kernel_without_probes(void **state)
{
    use_mock_cupti("");
    assert_string_equal(capture("--stalls", "$MOCK " GEMM "1-3 " STREAMING "4 runs").out,
                        "4 ran\n");
    assert_string_equal(stall_samples("cublas_gemm"), "300");
    assert_string_equal(tsv_field(report("stalls"), "kernel", "cublas_gemm", "reasons"),
                        "gmma 90%, selected 10%");
    assert_string_equal(tsv_field(report("stalls"), "kernel", "streaming", "reasons"),
                        "long_scoreboard 90%, selected 10%");
    assert_int_equal(trace.samples.counters.count, 0);
}

static void the_options_choose_the_launches(void **state)
{
    use_mock_cupti("");
    capture("--stalls --skip 2 --count 3", "$MOCK " GEMM "1-9 runs");
    assert_string_equal(stall_samples("cublas_gemm"), "300");
    capture("--stalls --clobber --kernel streaming", TRAINING);
    assert_lacks(report("stalls"), "cublas_gemm");
    assert_string_equal(stall_samples("streaming"), "800");
    capture("--stalls --clobber --start-paused", "$MOCK " GEMM "1-4 enable 5-6 disable 7-9 runs");
    assert_string_equal(stall_samples("cublas_gemm"), "200");
}

static void a_graphs_kernels_are_sampled(void **state)
{
    use_mock_cupti("");
    capture("--stalls", "$MOCK graph " STEP "replays=3 replay runs");
    assert_string_equal(stall_samples("cublas_gemm"), "300");
    assert_string_equal(stall_samples("streaming"), "300");
}

/* The mock's samples are 0.7 ms late, so without alignment each would go to the other kernel. */
static void counters_are_aligned_with_their_kernels(void **state)
{
    use_mock_cupti("");
    capture("--counters", TRAINING);
    assert_near(percent_of("cublas_gemm", "tensor_percent"), 90, 1);
    assert_near(percent_of("streaming", "tensor_percent"), 0, 1);
    assert_near(percent_of("streaming", "dram_read_percent"), 80, 1);
    assert_int_equal(trace.samples.stalls.count, 0);
}

/* The mock faults if both are enabled at once. */
static void the_samplers_take_turns_and_explain_a_vendors_kernel(void **state)
{
    use_mock_cupti("");
    run_ok("$KTRACE why -o $SCRATCH/out -- " TRAINING);
    const char *table = run_ok("$KTRACE why $SCRATCH/out -f tsv").out;
    assert_string_equal(tsv_field(table, "kernel", "cublas_gemm", "cause"), "compute");
    assert_string_equal(tsv_field(table, "kernel", "streaming", "cause"), "memory-bandwidth");
    assert_string_equal(stall_samples("streaming"), "600");
}

static void why_says_when_the_program_ran_no_such_kernel(void **state)
{
    use_mock_cupti("");
    struct outcome outcome = run("$KTRACE why --kernel absent -- " TRAINING);
    assert_int_equal(outcome.status, 1);
    assert_contains(outcome.err, "ktrace: the program ran no kernel that matches --kernel absent");
}

static void why_leaves_a_sampler_off_if_asked(void **state)
{
    use_mock_cupti("");
    run_ok("$KTRACE why --counters -o $SCRATCH/counters -- " TRAINING);
    open_trace(scratch_path("counters"));
    assert_int_equal(trace.samples.stalls.count, 0);
    assert_int_not_equal(trace.samples.counters.count, 0);
    run_ok("$KTRACE why --no-samples -o $SCRATCH/neither -- " TRAINING);
    open_trace(scratch_path("neither"));
    assert_int_equal(trace.samples.stalls.count + trace.samples.counters.count, 0);
}

static void warps_are_recorded_beside_samples(void **state)
{
    use_mock_cupti("");
    capture(BOTH, "$MOCK blocks=2 1-6 runs");
    assert_string_equal(launch_numbers(), "1 2 3 4 5 6");
    assert_string_equal(stall_samples("numbered"), "400");
}

static void a_refusal_is_told_once_and_the_capture_goes_on(void **state)
{
    static const char *const cases[][2] = {{"forbidden", "ERR_NVGPUCTRPERM"},
                                           {"held", "another tool holds CUPTI"},
                                           {"busy", "another tool has the GPU's counters"}};
    for (size_t i = 0; i < KT_COUNT(cases); i++) {
        use_mock_cupti(cases[i][0]);
        struct outcome outcome = capture(BOTH, "$MOCK 1-6 runs");
        assert_string_equal(outcome.out, "6 ran\n");
        assert_contains(outcome.err, cases[i][1]);
        assert_int_equal(count_in(outcome.err, "not sampled"), 1);
        assert_string_equal(launch_numbers(), "1 2 3 4 5 6");
    }
}

static void one_process_samples_a_gpu_at_a_time(void **state)
{
    use_mock_cupti("");
    const char *holder = "import fcntl, glob, os, subprocess, sys\n"
                         "subprocess.run([sys.argv[1], '1', '2'])\n"
                         "path, = glob.glob(os.environ['KTRACE_AGENT_DIRECTORY'] + '/*.sampled')\n"
                         "fcntl.lockf(file := open(path, 'w'), fcntl.LOCK_EX)\n"
                         "subprocess.run([sys.argv[1], '3', '4'])\n";
    write_file(scratch_path("two.py"), holder, strlen(holder));
    struct outcome outcome = capture("--stalls", "python3 $SCRATCH/two.py $MOCK");
    assert_int_equal(count_in(outcome.err, "another process of this capture samples that GPU"), 1);
    assert_string_equal(stall_samples("numbered"), "200");
}

static void lost_samples_are_told(void **state)
{
    use_mock_cupti("lossy");
    capture(BOTH, TRAINING);
    assert_contains(notices(), "the GPU dropped 60 samples of stalls");
    assert_contains(notices(), "samples of counters were lost");
    use_mock_cupti("");
    capture_ending_in(137, "--stalls", "$MOCK 1 runs kill");
    assert_contains(notices(), "the process ended with a sampler on");
}

/* A process that is killed keeps only the stalls that were handed over before. */
static void stalls_are_handed_over_before_a_module_is_unloaded(void **state)
{
    use_mock_cupti("");
    capture_ending_in(137, "--stalls", "$MOCK " GEMM "1-2 unload 3 runs kill");
    assert_int_equal(kt_stalls_of_kernel(&trace, 0).samples, 200);
}

static void a_sampler_that_gets_no_turn_is_told_of(void **state)
{
    use_mock_cupti("");
    assert_contains(capture(BOTH, "$MOCK " GEMM "1-2 runs").err,
                    "stalls are not sampled: the program ended");
    assert_lacks(capture(BOTH "--clobber", TRAINING).err, "not sampled");
}

static void the_programs_own_profiler_gets_cupti(void **state)
{
    use_mock_cupti("");
    struct outcome outcome = capture("--stalls", "$MOCK " GEMM "1-2 profiler 3-4 runs");
    assert_contains(outcome.out, "4 ran\n");
    assert_contains(outcome.err, "stalls are not sampled to the end: another tool");
    assert_string_equal(stall_samples("cublas_gemm"), "200");
}

/* The first kernel ends only after the second, which is held for the sampler's stop. */
static void a_hold_for_a_sampler_is_bounded_and_shown(void **state)
{
    use_mock_cupti("");
    struct outcome outcome =
        capture("--stalls --count 1", "$MOCK " GEMM "awaits 1 stream signals 2 runs");
    assert_string_equal(outcome.out, "2 ran\n");
    assert_contains(outcome.err, "kernels ran on for 2 s");
    assert_contains(notices(), "to start or stop a sampler");
}

/* The first kernel is not sampled, and ends only after the second. */
static void no_sampler_starts_beside_a_kernel_that_may_await_the_launch(void **state)
{
    use_mock_cupti("");
    struct outcome outcome =
        capture("--stalls --skip 1", "$MOCK " GEMM "stream awaits 1 stream signals 2 runs");
    assert_string_equal(outcome.out, "2 ran\n");
    assert_contains(
        outcome.err,
        "a kernel in another stream ran on, and no sampler can start or stop beside it");
    assert_int_equal(trace.samples.stalls.count, 0);
}

static void threads_share_the_samplers_without_a_race(void **state)
{
    use_mock_cupti("");
    if (run("setarch -R $BUILD/mock-tsan/program").status)
        skip_because("ThreadSanitizer cannot run here, or beside another sanitizer");
    struct outcome outcome = run_ok(
        "export LD_LIBRARY_PATH=$BUILD/mock/cupti:$BUILD/mock-tsan; "
        "export KTRACE_AGENT=$BUILD/mock-tsan/libktrace-agent.so; timeout -k 5 120 setarch -R "
        "$KTRACE capture " BOTH "-o $SCRATCH/out -- $BUILD/mock-tsan/program threads runs");
    assert_lacks(outcome.err, "ThreadSanitizer");
    assert_string_equal(outcome.out, "360 ran\n");
}

static void counters_need_the_timeline(void **state)
{
    struct outcome outcome = run("$KTRACE capture --counters --no-timeline -- echo started");
    assert_int_equal(outcome.status, 2);
    assert_contains(outcome.err, "--counters needs the timeline");
}

int main(void)
{
    return RUN_TESTS(
        TEST(stalls_cover_a_kernel_without_probes), TEST(the_options_choose_the_launches),
        TEST(a_graphs_kernels_are_sampled), TEST(counters_are_aligned_with_their_kernels),
        TEST(the_samplers_take_turns_and_explain_a_vendors_kernel),
        TEST(why_says_when_the_program_ran_no_such_kernel), TEST(why_leaves_a_sampler_off_if_asked),
        TEST(warps_are_recorded_beside_samples),
        TEST(a_refusal_is_told_once_and_the_capture_goes_on),
        TEST(one_process_samples_a_gpu_at_a_time), TEST(lost_samples_are_told),
        TEST(stalls_are_handed_over_before_a_module_is_unloaded),
        TEST(a_sampler_that_gets_no_turn_is_told_of), TEST(the_programs_own_profiler_gets_cupti),
        TEST(a_hold_for_a_sampler_is_bounded_and_shown),
        TEST(no_sampler_starts_beside_a_kernel_that_may_await_the_launch),
        TEST(threads_share_the_samplers_without_a_race), TEST(counters_need_the_timeline));
}
