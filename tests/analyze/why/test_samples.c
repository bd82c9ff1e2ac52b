/* Causes from synthetic counters and stalls. */
#include "analyze/why/verdict.h"
#include "tests/support/builder.h"

enum {
    START_NS = 1000000,
    RUN_NS = 20000,
    SMS = 4
};

static struct kt_why why;

static void use(enum kt_metric metric, double percent)
{
    build_counter(metric, START_NS, START_NS + RUN_NS, percent);
}

/* With blocks, the kernel also has a launch in which each is one warp on an SM of its own. */
static void begin(enum kt_traced how, uint16_t blocks)
{
    build_trace();
    if (blocks)
        build_launch("kernel", blocks, 32);
    for (uint16_t block = 0; block < blocks; block++)
        build_warp(block, 0, block, 0, 2 * (uint64_t)RUN_NS, NULL);
    build_run("kernel", how, START_NS, START_NS + RUN_NS);
    build_counter_window(START_NS, START_NS + RUN_NS);
    use(KT_METRIC_SM_ACTIVE, blocks ? 100.0 * blocks / SMS : 100);
}

static void stall_on_loads(void)
{
    build_stall(0, 0x20, 3, KT_STALL_LONG_SCOREBOARD, 700);
    build_stall(0, 0x40, 5, KT_STALL_LONG_SCOREBOARD, 100);
    build_stall(0, 0x40, 5, KT_STALL_SELECTED, 200);
}

static struct kt_diagnosis *only_diagnosis(const char *cause)
{
    build_done("sampled");
    kt_why_free(&why);
    assert_ok(kt_why_build(&why, &trace, 1, 0, &error));
    assert_int_equal(why.kernels.count, 1);
    struct kt_diagnosis *diagnosis = why.kernels.items[0].diagnoses.items;
    assert_string_equal(diagnosis->cause->name, cause);
    assert_int_equal(why.kernels.items[0].diagnoses.count, 1);
    return diagnosis;
}

static void busy_tensor_cores_are_the_limit_beside_their_operands(void **state)
{
    begin(KT_TRACED_VENDOR, 0);
    use(KT_METRIC_TENSOR, 85);
    use(KT_METRIC_L1, 88);
    only_diagnosis("compute");
    begin(KT_TRACED_VENDOR, 0);
    use(KT_METRIC_TENSOR, 76);
    use(KT_METRIC_DRAM_READ, 90);
    only_diagnosis("memory-bandwidth");
}

static void a_vendors_kernel_at_a_limit_is_told_so(void **state)
{
    begin(KT_TRACED_VENDOR, 0);
    use(KT_METRIC_TENSOR, 88);
    use(KT_METRIC_DRAM_READ, 22);
    stall_on_loads();
    assert_int_equal(only_diagnosis("compute")->advice.size, 0);

    struct kt_loads loads = kt_loads_of(&why.kernels.items[0].evidence);
    struct kt_roofline roofline;
    assert_true(kt_roofline_of(&loads, &roofline));
    assert_near(roofline.intensity, 4, 0.01);
    assert_contains(run_ok("$KTRACE why $SCRATCH/sampled.ktrace").out,
                    "by the counters: tensor cores 88%, DRAM 22%.");
}

static void stalls_on_loads_are_latency_only_while_dram_has_time(void **state)
{
    begin(KT_TRACED_NONE, 0);
    use(KT_METRIC_DRAM_READ, 50);
    use(KT_METRIC_DRAM_WRITE, 30);
    stall_on_loads();
    assert_contains(kt_buffer_text(&only_diagnosis("memory-bandwidth")->evidence), "not counted");

    begin(KT_TRACED_NONE, 0);
    use(KT_METRIC_DRAM_READ, 46);
    stall_on_loads();
    struct kt_diagnosis *diagnosis = only_diagnosis("memory-latency");
    assert_near(diagnosis->gain, 0.5, 0.001);
    assert_string_equal(kt_buffer_text(&diagnosis->where), "synthetic.cu:3");
}

static void stalls_alone_name_no_cause(void **state)
{
    build_trace();
    build_run("kernel", KT_TRACED_NONE, START_NS, START_NS + RUN_NS);
    stall_on_loads();
    struct kt_diagnosis *diagnosis = only_diagnosis("unknown");
    assert_contains(kt_buffer_text(&diagnosis->evidence), "80.0% of the samples");
    assert_contains(kt_buffer_text(&diagnosis->advice), "--counters");
}

static void idle_sms_are_no_fault_where_dram_is_at_its_limit(void **state)
{
    begin(KT_TRACED_SASS, SMS / 2);
    use(KT_METRIC_DRAM_READ, 10);
    assert_near(only_diagnosis("few-blocks")->gain, 0.5, 0.001);

    begin(KT_TRACED_SASS, SMS / 2);
    use(KT_METRIC_DRAM_READ, 88);
    only_diagnosis("memory-bandwidth");
}

static void multiplications_in_flight_yield_to_the_counters(void **state)
{
    build_trace();
    build_launch("kernel", SMS, 32);
    for (int block = 0; block < SMS; block++) {
        build_warp((uint32_t)block, 0, (uint16_t)block, 0, 2 * (uint64_t)RUN_NS, NULL);
        build_mark("wgmma_issue k.cu:9", 0);
        build_wait("wgmma_wait k.cu:10", 100, 2 * (uint64_t)RUN_NS);
    }
    build_run("kernel", KT_TRACED_SASS, START_NS, START_NS + RUN_NS);
    build_counter_window(START_NS, START_NS + RUN_NS);
    use(KT_METRIC_TENSOR, 40);
    assert_contains(kt_buffer_text(&only_diagnosis("unknown")->evidence), "tensor cores, at 40%");
}

int main(void)
{
    int failures = RUN_TESTS(TEST(busy_tensor_cores_are_the_limit_beside_their_operands),
                             TEST(a_vendors_kernel_at_a_limit_is_told_so),
                             TEST(stalls_on_loads_are_latency_only_while_dram_has_time),
                             TEST(stalls_alone_name_no_cause),
                             TEST(idle_sms_are_no_fault_where_dram_is_at_its_limit),
                             TEST(multiplications_in_flight_yield_to_the_counters));
    kt_why_free(&why);
    return failures;
}
