/* The two forms of ktrace why, and what it prints. */
#include "tests/support/builder.h"
#include "tests/support/mock.h"

#define FAULTS "kernels/recorded/faults"

static void the_first_kernels_are_explained_unless_all_are_wanted(void **state)
{
    const char *screen = run_ok("$KTRACE why " FAULTS).out;
    assert_contains(screen, "straggler at block 131, up to 96% to gain");
    assert_contains(screen, "Launch 8, 1.10 ms: straggler 95.6%, running 4.4%.");
    assert_contains(screen, "--all explains 3 more");
    assert_lacks(screen, "few_blocks");
    const char *table = run_ok("$KTRACE why " FAULTS " --all -f tsv").out;
    assert_contains(table, "kernel\tcause\tgain_percent\twhere\tevidence\tadvice");
    assert_string_equal(tsv_field(table, "kernel", "few_blocks", "cause"), "few-blocks");
    assert_string_equal(tsv_field(table, "kernel", "starved", "where"), "faults.cu:108");
    assert_string_equal(tsv_field(table, "kernel", "unmarked", "cause"), "unknown");
}

static void a_kernel_can_be_chosen(void **state)
{
    const char *json = run_ok("$KTRACE why " FAULTS " --kernel late_warp -f json").out;
    assert_contains(json, "\"late-warp\"");
    assert_lacks(json, "straggler");
}

static void the_screen_fits_the_terminal(void **state)
{
    const char *path = build_long_names();
    run_ok("COLUMNS=60 $KTRACE why %s >$SCRATCH/screen", path);
    assert_in_range(strtol(run_ok("LC_ALL=C.UTF-8 wc -L <$SCRATCH/screen").out, NULL, 10), 40, 60);
}

static void a_kernel_without_warps_is_unknown(void **state)
{
    const char *screen = run_ok("$KTRACE why tests/analyze/program/fixtures/training.ktrace").out;
    assert_contains(screen, "49 kernels took 58.0 ms");
    assert_contains(screen, "unknown: no warp was recorded (it has no probes)");
    assert_lacks(screen, "to gain");
}

/* The trace has no issues, and its short waits are hidden by multiplications. Its store is not. */
static void short_waits_of_an_annotated_kernel_are_not_blamed(void **state)
{
    const char *table = run_ok("$KTRACE why kernels/recorded/hopper_gemm -f tsv").out;
    assert_string_equal(tsv_field(table, "kernel", "hopper_gemm", "cause"), "unoverlapped");
    assert_lacks(table, "starved");
    assert_lacks(table, "late-warp");
}

static void a_trace_without_times_claims_none(void **state)
{
    const char *screen = run_ok("$KTRACE why tests/formats/fixtures/proton.chrome_trace").out;
    assert_contains(screen, "the length of no launch");
    assert_contains(screen, "unknown: no launch of it has a known length");
}

static void mistakes_are_named(void **state)
{
    static const char *const cases[][2] = {
        {FAULTS " -- echo started", "not both"},
        {"echo started", "a program comes after --"},
        {"--auto waits -- echo started", "a level follows an equals sign: --auto=waits"},
        {FAULTS " -o x", "--output needs a program"},
        {"--per-shape 0 -- echo started", "--per-shape"},
        {"--auto=every -- echo started", "'every'"},
        {"-f yaml -- echo started", "yaml"},
    };
    for (size_t i = 0; i < KT_COUNT(cases); i++) {
        struct outcome outcome = run("$KTRACE why %s", cases[i][0]);
        assert_int_equal(outcome.status, 2);
        assert_string_equal(outcome.out, "");
        assert_contains(outcome.err, cases[i][1]);
    }
}

static void a_program_is_captured_and_leaves_nothing_behind(void **state)
{
    use_mock_driver();
    struct outcome outcome =
        run_ok("mkdir $SCRATCH/tmp && TMPDIR=$SCRATCH/tmp $KTRACE why -- $MOCK 0-9 runs");
    assert_contains(outcome.out, "10 ran\n");
    assert_contains(outcome.out, "numbered: 100.0%");
    assert_string_equal(run_ok("ls -A $SCRATCH/tmp").out, "");
}

static void a_capture_that_is_kept_has_a_few_launches(void **state)
{
    use_mock_driver();
    const char *screen = run_ok("$KTRACE why -o $SCRATCH/out -- $MOCK 0-9").out;
    assert_string_equal(run_ok("$KTRACE why $SCRATCH/out").out, screen);
    open_trace(scratch_path("out"));
    assert_string_equal(launch_numbers(), "0 2 4");
}

static void the_programs_failure_passes_through(void **state)
{
    struct outcome outcome = run("$KTRACE why -- sh -c 'exit 7'");
    assert_int_equal(outcome.status, 7);
    assert_contains(outcome.err, "nothing was recorded");
    assert_int_equal(run("$KTRACE why -- true").status, 1);
}

int main(void)
{
    return RUN_TESTS(
        TEST(the_first_kernels_are_explained_unless_all_are_wanted), TEST(a_kernel_can_be_chosen),
        TEST(the_screen_fits_the_terminal), TEST(a_kernel_without_warps_is_unknown),
        TEST(short_waits_of_an_annotated_kernel_are_not_blamed),
        TEST(a_trace_without_times_claims_none), TEST(mistakes_are_named),
        TEST(a_program_is_captured_and_leaves_nothing_behind),
        TEST(a_capture_that_is_kept_has_a_few_launches), TEST(the_programs_failure_passes_through));
}
