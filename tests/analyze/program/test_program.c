/* The reports on a whole program. tests/support/program.c draws the timeline that most of these
 * know the answers for. */
#include "tests/support/answers.h"

static void every_kernel_that_ran_is_ranked(void **state)
{
    assert_stats(build_program(), "-r kernels",
                 "kernel launches recorded dropped gpu_ns gpu_percent recorded_ns traced "
                 "overhead_percent reason",
                 "gemm 2 1 0 30000 42.86 20000 ptx 5.0 -\n"
                 "cublas_gemm 1 0 0 30000 42.86 0 vendor - -\n"
                 "fill 1 0 0 10000 14.29 0 none - it has no <b>PTX</b>\n");
}

static void people_are_told_what_share_has_warps(void **state)
{
    const char *out = run_ok("$KTRACE stats %s -r kernels | tr -s ' \\n' ' '", build_program()).out;
    assert_contains(out, "none [1] fill [1] it has no <b>PTX</b>");
    assert_contains(out, "3 kernels took 70.0 us of GPU time: 28.6% has warps (50.0% of the time "
                         "outside vendor libraries), 42.9% is in vendor libraries, 14.3% ran "
                         "untouched, 14.3% is in launches that were not recorded.");
    assert_contains(out,
                    "Apart from 5.00 us in which ktrace held the program, the GPU was idle for "
                    "15.8% of 95.0 us");
}

static void a_choice_of_kernels_keeps_their_shares_of_the_whole(void **state)
{
    const char *path = build_program();
    assert_stats(path, "-r kernels --kernel fill", "kernel gpu_percent", "fill 14.29\n");
    assert_stats(path, "-r kernels --kernel ^gemm", "kernel launches recorded", "gemm 2 1\n");
}

static void a_kernel_counts_for_the_range_that_launched_it(void **state)
{
    const char *path = build_program();
    assert_stats(path, "-r nvtx", "range count launches recorded gpu_ns self_ns",
                 "step 1 3 1 60000 0\n"
                 "step / forward 1 2 1 50000 50000\n"
                 "step / backward 1 1 0 10000 10000\n"
                 "(no range) - 1 0 10000 10000\n");
    assert_stats(path, "-r nvtx_kernels", "range kernel gpu_ns",
                 "step / forward cublas_gemm 30000\n"
                 "step / forward gemm 20000\n"
                 "step / backward gemm 10000\n"
                 "(no range) fill 10000\n");
}

static void idle_time_is_told_apart_from_holds(void **state)
{
    assert_stats(build_program(), "-r idle",
                 "span_ns kernel_ns copy_ns idle_ns held_ns gaps longest_gap_ns ended_by",
                 "100000 70000 10000 15000 5000 2 10000 gemm\n");
}

static void add_named_run(const char *name, int64_t start_ns, int64_t end_ns)
{
    struct kt_activity run = {KT_ACTIVITY_KERNEL, name, .start_ns = start_ns, .end_ns = end_ns,
                              .kernel = KT_NONE};
    assert_true(kt_trace_add_activity(&trace, run));
}

static void overlapping_kernels_each_count_in_full(void **state)
{
    build_trace();
    add_named_run("long", 1000, 9000);
    add_named_run("short", 2000, 4000);
    const char *path = build_done("overlap");
    assert_stats(path, "-r kernels", "kernel gpu_percent", "long 80.00\nshort 20.00\n");
    assert_stats(path, "-r idle", "span_ns kernel_ns idle_ns", "8000 8000 0\n");
    assert_contains(run_ok("$KTRACE stats %s", path).out, "0.0% has warps");
}

static void a_long_pause_does_not_hide_the_short_gaps(void **state)
{
    build_trace();
    add_named_run("warm_up", 1000, 2000);
    add_named_run("step", 2000002000, 2000004000);
    add_named_run("step", 2000005000, 2000006000);
    const char *path = build_done("paused");
    assert_stats(path, "-r idle", "idle_ns pause_ns", "2000001000 2000000000\n");
    assert_contains(run_ok("$KTRACE stats %s", path).out,
                    "Apart from 2.00 s in pauses of 10 ms or more, the GPU was idle for 20.0% of "
                    "5.00 us.");
}

/* The runs come in bursts without gaps, one burst to a period. */
static const char *explain_runs(int64_t count, int64_t burst, int64_t length_ns, int64_t period_ns)
{
    build_trace();
    for (int64_t run = 0; run < count; run++) {
        int64_t start_ns = (1 + run / burst) * period_ns + run % burst * length_ns;
        add_named_run("step", start_ns, start_ns + length_ns);
    }
    return run_ok("$KTRACE why %s | tr -s ' \\n' ' '", build_done("paced")).out;
}

static void a_gpu_that_mostly_waits_for_launches_is_told_so(void **state)
{
    assert_contains(explain_runs(2000, 1, 3000, 20000), "So faster kernels may gain little");
    assert_lacks(explain_runs(2000, 1, 12000, 20000), "faster kernels");
    assert_lacks(explain_runs(20, 1, 3000, 20000), "faster kernels");
    assert_lacks(explain_runs(2000, 100, 3000, 2000000), "faster kernels");
}

/* As in the bundles of release 1. */
static void runs_that_have_only_a_name_find_their_launches(void **state)
{
    build_trace();
    build_launch("_Z4gemmPf", 1, 32);
    build_warp(0, 0, 0, 0, 2000, NULL);
    trace.launches.items[0].start_ns = 50500;
    add_named_run("gemm", 10000, 13000);
    add_named_run("gemm", 50000, 52000);
    assert_stats(build_done("named"), "-r kernels", "kernel launches recorded gpu_ns recorded_ns",
                 "gemm 2 1 5000 2000\n");
}

static void without_a_timeline_the_times_are_said_to_be_a_part(void **state)
{
    const char *path = build_sample();
    assert_stats(path, "-r kernels", "kernel recorded gpu_ns timed_by", "demo 2 10000 warps\n");
    assert_contains(run_ok("$KTRACE stats %s -r kernels", path).out, "has no timeline");
    assert_contains(run_ok("$KTRACE stats %s -r kernels --format tsv", path).err,
                    "has no timeline");
    assert_contains(run_ok("$KTRACE stats %s -r idle", path).err, "capture with --timeline");
}

static void specialisations_get_a_table_each(void **state)
{
    build_trace();
    for (uint64_t code = 1; code <= 2; code++) {
        build_launch("sums", 1, 32);
        trace.kernels.items[code - 1].code = code;
        build_warp(0, 0, 0, 0, 1000, NULL);
        build_range("work", 0, 1000);
    }
    const char *out = run_ok("$KTRACE stats %s", build_done("specialised")).out;
    assert_contains(out, "\nsums, in cycles\n");
    assert_contains(out, "\nsums #2, in cycles\n");
}

/* Seven steps of training a small GPT in PyTorch, captured with --timeline on an H200. */
static void a_real_training_run_adds_up(void **state)
{
    static const char path[] = "tests/analyze/program/fixtures/training.ktrace";
    const char *out = run_ok("$KTRACE stats %s", path).out;
    assert_contains(out, "49 kernels took 58.0 ms of GPU time");
    assert_contains(out, "'ktrace stats --report kernels' has 29 more.");
    assert_stats(path, "-r kernels --kernel SoftMaxForward", "launches traced", "7 none\n");

    double percent = 0;
    char *rest = (char *)columns_of(text_of("stats %s -r kernels", path), "gpu_percent");
    for (int i = 0; i < 49; i++)
        percent += strtod(rest, &rest);
    assert_near(percent, 100, 49 * 0.005);
}

int main(void)
{
    return RUN_TESTS(
        TEST(every_kernel_that_ran_is_ranked), TEST(people_are_told_what_share_has_warps),
        TEST(a_choice_of_kernels_keeps_their_shares_of_the_whole),
        TEST(a_kernel_counts_for_the_range_that_launched_it),
        TEST(idle_time_is_told_apart_from_holds), TEST(overlapping_kernels_each_count_in_full),
        TEST(a_long_pause_does_not_hide_the_short_gaps),
        TEST(a_gpu_that_mostly_waits_for_launches_is_told_so),
        TEST(specialisations_get_a_table_each), TEST(a_real_training_run_adds_up),
        TEST(runs_that_have_only_a_name_find_their_launches),
        TEST(without_a_timeline_the_times_are_said_to_be_a_part));
}
