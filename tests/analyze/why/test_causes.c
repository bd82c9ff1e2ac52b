/* The causes that real captures are given. scripts/record makes them. */
#include "tests/support/support.h"

#define FIXTURES "tests/analyze/why/fixtures/"
#define RECORDED "kernels/recorded/"

struct pair {
    const char *kernel, *cause;
};

static const char *explain(const char *path, const char *kernel)
{
    return run_ok("$KTRACE why %s --kernel '^%s' -f tsv", path, kernel).out;
}

/* The mean length of the kernel's launches. */
static double mean_ns(const char *path, const char *kernel)
{
    const char *table = run_ok("$KTRACE stats %s -r kernels -f tsv", path).out;
    return strtod(tsv_field(table, "kernel", kernel, "gpu_ns"), NULL) /
           strtod(tsv_field(table, "kernel", kernel, "launches"), NULL);
}

static void annotated_faults_are_named_and_sized(void **state)
{
    static const struct pair pairs[] = {
        {"few_blocks", "few-blocks"}, {"last_wave", "last-wave"}, {"straggler", "straggler"},
        {"late_warp", "late-warp"},   {"starved", "starved"},
    };
    for (const struct pair *pair = pairs; pair < pairs + KT_COUNT(pairs); pair++) {
        const char *table = explain(RECORDED "faults", pair->kernel);
        assert_string_equal(tsv_field(table, "kernel", pair->kernel, "cause"), pair->cause);
        assert_lacks(explain(RECORDED "mended", pair->kernel), text_of("\t%s\t", pair->cause));
        double left =
            mean_ns(RECORDED "mended", pair->kernel) / mean_ns(RECORDED "faults", pair->kernel);
        double gain = strtod(tsv_field(table, "kernel", pair->kernel, "gain_percent"), NULL);
        print_message("%s: %.1f%% foretold, %.1f%% gained\n", pair->kernel, gain, 100 * (1 - left));
        /* That twin spreads the same number of warps, and so leaves each SM nearly empty. */
        if (strcmp(pair->kernel, "few_blocks") == 0)
            assert_true(gain > 100 * (1 - left));
        else
            assert_near(gain, 100 * (1 - left), 20);
    }
}

/* Returns the gain that is foretold, less that of the twin. */
static double check_pair(const char *program, const char *kernel, const char *twin,
                         const char *cause)
{
    const char *faulty = text_of(FIXTURES "%s.ktrace", program);
    const char *mended = text_of(FIXTURES "%s-mended.ktrace", program);
    const char *table = explain(faulty, kernel);
    assert_string_equal(tsv_field(table, "kernel", kernel, "cause"), cause);
    double left = mean_ns(mended, twin) / mean_ns(faulty, kernel);
    if (strcmp(cause, "launch-bound") == 0)
        left /= 64; /* one launch of the twin stands for so many */
    double gain = strtod(tsv_field(table, "kernel", kernel, "gain_percent"), NULL);
    print_message("%s: %.1f%% foretold, %.1f%% gained\n", kernel, gain, 100 * (1 - left));
    return gain - 100 * (1 - left);
}

static void unannotated_faults_are_named_and_sized_and_their_twins_are_not(void **state)
{
    static const char *const cases[][3] = {
        {"causes", "few_blocks", "few-blocks"},
        {"causes", "last_wave", "last-wave"},
        {"causes", "straggler", "straggler"},
        {"causes", "launch_bound", "launch-bound"},
        {"causes", "late_warp", "late-warp"},
        {"causes", "starved", "starved"},
        {"causes", "unoverlapped", "unoverlapped"},
        {"hopper_causes", "slow_feed", "starved"},
        {"memory_causes", "uncoalesced", "uncoalesced"},
        {"memory_causes", "bank_conflicts", "bank-conflicts"},
        {"memory_causes", "atomics", "atomics"},
        {"memory_causes", "divergence", "divergence"},
    };
    for (size_t i = 0; i < KT_COUNT(cases); i++) {
        const char *kernel = cases[i][1], *cause = cases[i][2];
        assert_near(check_pair(cases[i][0], kernel, kernel, cause), 0, 20);
        const char *twin = explain(text_of(FIXTURES "%s-mended.ktrace", cases[i][0]), kernel);
        assert_lacks(twin, text_of("\t%s\t", cause));
    }
}

/* This capture has times, counts, stalls and counters, as ktrace why takes them. */
static void all_kinds_of_evidence_agree_on_one_cause(void **state)
{
    static const struct pair pairs[] = {
        {"uncoalesced", "uncoalesced"},
        {"bank_conflicts", "bank-conflicts"},
        {"divergence", "divergence"},
        {"atomics", "atomics"},
        {"memory_latency<1>", "memory-latency"},
    };
    for (const struct pair *pair = pairs; pair < pairs + KT_COUNT(pairs); pair++) {
        const char *causes =
            run_ok("$KTRACE why " FIXTURES "sampled.ktrace --kernel '^%s' -f tsv | cut -f 2",
                   pair->kernel)
                .out;
        assert_string_equal(causes, text_of("cause\n%s\n", pair->cause));
    }
    const char *counters =
        run_ok("$KTRACE stats " FIXTURES "sampled.ktrace -r counters -f tsv").out;
    assert_near(strtod(tsv_field(counters, "kernel", "bank_conflicts", "l1_percent"), NULL), 96, 2);
}

static void means_leave_out_counted_launches(void **state)
{
    assert_contains(run_ok("$KTRACE stats " FIXTURES "sampled.ktrace -r kernels").out,
                    "1962.72    392.5 ");
    const char *page = run_ok("$KTRACE export " FIXTURES "sampled.ktrace --html -o $SCRATCH/a.html"
                              " >&2 && grep -o '\"timed\":[0-9]*' $SCRATCH/a.html | uniq")
                           .out;
    assert_string_equal(page, "\"timed\":5\n");
    const char *screen = run_ok("$KTRACE view " FIXTURES "sampled.ktrace --dump 120x50").out;
    assert_contains(screen, " 2 x 39");
}

/* Events put it at 44.8% for this short kernel. */
static void the_cost_of_probes_is_told_once_and_by_the_timeline(void **state)
{
    struct outcome why = run_ok("$KTRACE why " FIXTURES "sampled.ktrace --kernel divergence");
    assert_contains(why.out, "Probes cost it 5%");
    assert_lacks(why.err, "probes slowed");
}

/* This capture has no counts, so the gain is only a guess. */
static void local_memory_is_named_from_times_alone(void **state)
{
    check_pair("causes", "local_memory<1>", "local_memory<32>", "local-memory");
    assert_lacks(explain(FIXTURES "causes-mended.ktrace", "local_memory"), "\tlocal-memory\t");
}

/* The twin's last tile has nothing to hide behind, and that is all that is left of the fault. */
static void an_epilogue_is_named_and_sized(void **state)
{
    assert_near(check_pair("hopper_causes", "bare_epilogue", "bare_epilogue", "unoverlapped"), 0,
                20);
    const char *twin = explain(FIXTURES "hopper_causes-mended.ktrace", "bare_epilogue");
    assert_near(strtod(tsv_field(twin, "kernel", "bare_epilogue", "gain_percent"), NULL), 7, 1);
}

static void a_kernel_at_a_limit_gets_no_advice(void **state)
{
    static const char *const cases[][3] = {{"hopper_causes", "slow_feed", "compute"},
                                           {"memory_causes", "bank_conflicts", "compute"},
                                           {"memory_causes", "uncoalesced", "memory-bandwidth"}};
    for (size_t i = 0; i < KT_COUNT(cases); i++) {
        const char *table = explain(text_of(FIXTURES "%s-mended.ktrace", cases[i][0]), cases[i][1]);
        assert_string_equal(tsv_field(table, "kernel", cases[i][1], "cause"), cases[i][2]);
        assert_string_equal(tsv_field(table, "kernel", cases[i][1], "advice"), "-");
    }
}

/* Without edges, the patcher must say that the loop's wait leaves a multiplication running. */
static void a_patched_gemm_has_only_its_store_to_mend(void **state)
{
    const char *table = explain(FIXTURES "gemm.ktrace", "hopper_gemm");
    assert_string_equal(tsv_field(table, "kernel", "hopper_gemm", "where"), "hopper_gemm.cuh:98");
    assert_near(strtod(tsv_field(table, "kernel", "hopper_gemm", "gain_percent"), NULL), 12, 3);
    assert_lacks(table, "\tstarved\t");
}

static void the_gemms_store_is_unoverlapped(void **state)
{
    const char *table = explain(RECORDED "hopper_gemm_edges", "hopper_gemm");
    assert_string_equal(tsv_field(table, "kernel", "hopper_gemm", "cause"), "unoverlapped");
    assert_string_equal(tsv_field(table, "kernel", "hopper_gemm", "where"), "hopper_gemm.cuh:98");
    assert_lacks(table, "\tstraggler\t");
    assert_lacks(table, "\tlate-warp\t");
}

/* This capture of release 1 has only the GEMM's annotations. */
static void a_range_named_mma_stands_for_the_multiplications(void **state)
{
    const char *table = explain(RECORDED "hopper_gemm", "hopper_gemm");
    assert_string_equal(tsv_field(table, "kernel", "hopper_gemm", "cause"), "unoverlapped");
    assert_contains(tsv_field(table, "kernel", "hopper_gemm", "evidence"), " is in store; ");
    assert_contains(tsv_field(table, "kernel", "hopper_gemm", "evidence"), "is a guess");
    assert_near(strtod(tsv_field(table, "kernel", "hopper_gemm", "gain_percent"), NULL), 12, 3);
}

static void a_reductions_long_row_is_a_late_warp(void **state)
{
    const char *table = explain(RECORDED "reduction", "reduce");
    assert_string_equal(tsv_field(table, "kernel", "reduce", "cause"), "late-warp");
    assert_lacks(explain(RECORDED "tiled_gemm", "tiled_gemm"), "\tlate-warp\t");
}

int main(void)
{
    return RUN_TESTS(
        TEST(unannotated_faults_are_named_and_sized_and_their_twins_are_not),
        TEST(all_kinds_of_evidence_agree_on_one_cause), TEST(means_leave_out_counted_launches),
        TEST(the_cost_of_probes_is_told_once_and_by_the_timeline),
        TEST(local_memory_is_named_from_times_alone), TEST(an_epilogue_is_named_and_sized),
        TEST(a_kernel_at_a_limit_gets_no_advice), TEST(a_patched_gemm_has_only_its_store_to_mend),
        TEST(annotated_faults_are_named_and_sized), TEST(the_gemms_store_is_unoverlapped),
        TEST(a_range_named_mma_stands_for_the_multiplications),
        TEST(a_reductions_long_row_is_a_late_warp));
}
