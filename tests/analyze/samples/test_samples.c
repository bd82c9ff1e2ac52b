/* Stalls and counters of a synthetic trace, which has been through a bundle. */
#include "analyze/samples/counters.h"
#include "analyze/samples/stalls.h"
#include "model/gaps.h"
#include "tests/support/builder.h"

#include <math.h>

enum {
    COPY,
    GEMM
};

static struct kt_counter_use use_of(uint32_t row)
{
    struct kt_ranking ranking;
    assert_true(kt_ranking_build(&ranking, &trace));
    struct kt_counter_use *uses = calloc(ranking.rows.count, sizeof *uses);
    assert_non_null(uses);
    assert_true(kt_counter_use_of_all(uses, &trace, &ranking));
    struct kt_counter_use use = uses[row];
    free(uses);
    kt_ranking_free(&ranking);
    return use;
}

static void means_leave_out_samples_of_two_kernels(void **state)
{
    build_sampled_program();
    struct kt_counter_use gemm = use_of(GEMM);
    assert_near(gemm.percent[KT_METRIC_TENSOR], 80, 0.001);
    assert_near(gemm.percent[KT_METRIC_DRAM_READ], 0, 0);
    assert_true(isnan(gemm.percent[KT_METRIC_FMA]));
    assert_int_equal(gemm.samples, 29);
    assert_int_equal(gemm.shared_samples, 1);
}

/* The first run of "copy" has probes, and is at 60%. The second is at 30%, and starts and ends
 * within a sample. */
static void runs_with_probes_count_only_if_the_others_have_too_few_samples(void **state)
{
    build_sampled_program();
    assert_near(use_of(COPY).percent[KT_METRIC_DRAM_READ], 30, 0.001);
    assert_near(use_of(COPY).sampled_ns, 10000, 0);
    trace.samples.windows.items->count = 72;
    assert_near(use_of(COPY).sampled_ns, 21750, 0);
    assert_near(use_of(COPY).percent[KT_METRIC_DRAM_READ], (20 * 60 + 1.75 * 30) / 21.75, 0.001);
}

static void doubtful_samples_count_for_no_kernel(void **state)
{
    build_sampled_program();
    trace.samples.windows.items->alignment_ns = 3000;
    assert_int_equal(use_of(GEMM).shared_samples, 7);
    assert_near(use_of(GEMM).percent[KT_METRIC_TENSOR], 80, 0.001);
    trace.samples.windows.items->alignment_ns = KT_UNKNOWN;
    assert_int_equal(use_of(GEMM).samples, 0);
}

static void a_copy_spoils_the_samples_that_it_runs_in(void **state)
{
    build_trace();
    build_counter_window(0, 20000);
    build_run("kernel", KT_TRACED_NONE, 0, 20000);
    struct kt_activity copy = {.kind = KT_ACTIVITY_MEMCPY, .name = "memcpy", .end_ns = 5000};
    assert_true(kt_trace_add_activity(&trace, copy));
    build_counter(KT_METRIC_DRAM_WRITE, 0, 5000, 90);
    build_done("copied");
    assert_int_equal(use_of(0).samples, 15);
    assert_near(use_of(0).percent[KT_METRIC_DRAM_WRITE], 0, 0);
}

static void a_stretch_has_a_slice_of_each_window(void **state)
{
    build_trace();
    build_counter_window(0, 10000);
    build_counter_window(20000, 30000);
    build_counter_window(40000, 50000);
    build_done("windows");
    struct kt_counter_slice slice = {0};
    assert_true(kt_counter_next_slice(&slice, &trace, 0, 7500, 22000));
    assert_int_equal(slice.samples->start_ns, 7000);
    assert_int_equal(slice.count, 3);
    assert_true(kt_counter_next_slice(&slice, &trace, 0, 7500, 22000));
    assert_int_equal(slice.count, 2);
    assert_false(kt_counter_next_slice(&slice, &trace, 0, 7500, 22000));
}

static void stalls_are_summed_without_the_twin(void **state)
{
    build_sampled_program();
    struct kt_stall_sums copy = kt_stalls_of_kernel(&trace, COPY);
    assert_int_equal(copy.samples, 1000);
    assert_int_equal(copy.by_reason[KT_STALL_LONG_SCOREBOARD], 700);
    assert_false(copy.is_of_twin);
    assert_int_equal(kt_stalls_of_kernel(&trace, GEMM).by_reason[KT_STALL_OTHER], 100);

    struct kt_stall_group worst;
    assert_true(kt_stalls_worst_place(&worst, &trace, COPY, KT_STALL_LONG_SCOREBOARD));
    assert_string_equal(kt_stall_group_place(&worst).text, "synthetic.cu:3");
    assert_string_equal(worst.range, "load");
    assert_int_equal(worst.sums.samples, 750);
    assert_true(kt_stalls_worst_place(&worst, &trace, GEMM, KT_STALL_GMMA));
    assert_string_equal(kt_stall_group_place(&worst).text, "0x1a0");
    assert_true(kt_stalls_worst_place(&worst, &trace, COPY, KT_STALL_WAIT));
    assert_int_equal(worst.sums.samples, 0);
}

static void the_address_of_a_twin_is_not_the_kernels(void **state)
{
    build_trace();
    for (uint32_t kernel = 0; kernel < 2; kernel++) {
        build_run(kernel ? "probed" : "plain", KT_TRACED_SASS, 0, 1000);
        struct kt_gap gap = {kernel, KT_NONE, KT_NONE, .file = "", .addresses = {0, 0x100}};
        assert_true(kt_trace_add_gap(&trace, gap));
        build_stall(kernel, 0x80, 0, KT_STALL_WAIT, 5)->is_twin = kernel;
    }
    const char *path = build_done("twin");
    assert_true(kt_stalls_of_kernel(&trace, 1).is_of_twin);
    const char *rows = run_ok("$KTRACE stats %s --report stalls --format tsv", path).out;
    assert_string_equal(tsv_field(rows, "kernel", "plain", "address"), "0x80");
    assert_string_equal(tsv_field(rows, "kernel", "plain", "range"), trace.gaps.items->name);
    assert_string_equal(tsv_field(rows, "kernel", "probed", "twin_address"), "0x80");
    assert_lacks(tsv_field(rows, "kernel", "probed", "address"), "0x80");
    assert_lacks(tsv_field(rows, "kernel", "probed", "range"), trace.gaps.items[1].name);
    assert_contains(run_ok("$KTRACE stats %s --report stalls", path).out, "1 kernel had probes");
}

static const char *stalls_by(const char *path, const char *keys)
{
    return run_ok("$KTRACE stats %s --report stalls --by %s --format tsv", path, keys).out;
}

static void the_reports_group_and_tell_of_losses(void **state)
{
    const char *path = build_sampled_program();
    assert_string_equal(tsv_field(stalls_by(path, "line"), "line", "3", "percent"), "75.0");
    assert_string_equal(tsv_field(stalls_by(path, "instruction"), "address", "0x30", "reasons"),
                        "long_scoreboard 80%, selected 20%");
    assert_string_equal(tsv_field(stalls_by(path, "range"), "range", "load", "samples"), "850");
    assert_string_equal(tsv_field(stalls_by(path, "reason"), "reason", "novel", "samples"), "100");
    assert_contains(run_ok("$KTRACE stats %s --report stalls", path).out,
                    "dropped 7 samples. 3 samples are of no known instruction");
    assert_lacks(run_ok("$KTRACE stats %s --report stalls --kernel gemm", path).out, "lg_throttle");
    assert_contains(run("$KTRACE stats %s --report stalls --by sm", path).err,
                    "cannot group stalls by 'sm'");

    const char *uses = run_ok("$KTRACE stats %s --report counters --format tsv", path).out;
    assert_string_equal(tsv_field(uses, "kernel", "cublas_gemm", "tensor_percent"), "80.0");
    assert_string_equal(tsv_field(uses, "kernel", "copy", "dram_read_percent"), "30.0");
}

static void samples_of_two_bundles_keep_their_kernels_and_gpus(void **state)
{
    const char *path = build_sampled_program();
    run_ok("mkdir $SCRATCH/job && cp %s $SCRATCH/job/b.ktrace", path);
    build_trace();
    trace.processes.items->pid = 2;
    build_run("first", KT_TRACED_NONE, 1000000, 1100000);
    build_write(scratch_path("job/a.ktrace"));
    const char *uses = run_ok("$KTRACE stats $SCRATCH/job --report counters --format tsv").out;
    assert_string_equal(tsv_field(uses, "kernel", "cublas_gemm", "samples"), "29");
    assert_lacks(uses, "first");
    assert_string_equal(tsv_field(stalls_by("$SCRATCH/job", "line"), "line", "3", "kernel"),
                        "copy");
}

int main(void)
{
    return RUN_TESTS(
        TEST(means_leave_out_samples_of_two_kernels),
        TEST(runs_with_probes_count_only_if_the_others_have_too_few_samples),
        TEST(doubtful_samples_count_for_no_kernel), TEST(a_copy_spoils_the_samples_that_it_runs_in),
        TEST(a_stretch_has_a_slice_of_each_window), TEST(stalls_are_summed_without_the_twin),
        TEST(the_address_of_a_twin_is_not_the_kernels), TEST(the_reports_group_and_tell_of_losses),
        TEST(samples_of_two_bundles_keep_their_kernels_and_gpus));
}
