/* Causes from counts that are made up, on four SMs at 2 GHz. A run takes 20,000 cycles. */
#include "analyze/why/why.h"
#include "tests/support/builder.h"

#include <math.h>

enum {
    SMS = 4,
    RUN_NS = 10000
};

/* No mending shortens the 1,500 cycles of an empty launch. */
static const double working = 1 - 1500.0 / 20000;

static struct kt_why why;

static void add_counted_launch(uint32_t blocks)
{
    build_launch("kernel", blocks, 32);
    trace.launches.items[trace.launches.count - 1].counted_ns = 20 * (int64_t)RUN_NS;
    trace.launches.items[trace.launches.count - 1].counted_warps = blocks;
}

/* One without probes, after all launches. */
static void add_run(int64_t ns)
{
    struct kt_activity run = {.kind = KT_ACTIVITY_KERNEL, .name = "kernel"};
    run.start_ns = 100000000 + 1000000 * (int64_t)trace.activities.count;
    run.end_ns = run.start_ns + ns;
    assert_true(kt_trace_add_activity(&trace, run));
}

static void begin(bool has_run)
{
    build_trace();
    add_counted_launch(SMS);
    if (has_run)
        add_run(RUN_NS);
}

/* As --auto=all does it: a timed launch of a warp on each SM, and then a counted one. */
static void begin_with_times(uint32_t blocks, uint32_t counted_blocks)
{
    build_trace();
    build_launch("kernel", blocks, 32);
    for (uint32_t block = 0; block < blocks; block++)
        build_warp(block, 0, (uint16_t)block, 0, 2 * (uint64_t)RUN_NS, NULL);
    add_counted_launch(counted_blocks);
}

/* The figures are those of one warp, and so of one SM. */
static void count(enum kt_access access, uint64_t requests, uint64_t lanes, uint64_t cost,
                  uint64_t ideal)
{
    struct kt_launch *launch = &trace.launches.items[trace.launches.count - 1];
    uint64_t warps = launch->counted_warps;
    struct kt_access_count count = {
        .site = build_site(kt_access_name(access), KT_SITE_MARK, 1 + access),
        .access = access,
        .requests = warps * requests,
        .lanes = warps * requests * lanes,
        .cost = warps * requests * cost,
        .ideal = warps * requests * ideal,
        .warps = warps,
    };
    assert_true(kt_array_push(&launch->accesses, count));
}

static struct kt_diagnosis *first_diagnosis(const char *cause)
{
    kt_why_free(&why);
    assert_ok(kt_why_build(&why, &trace, 1, 1, &error));
    struct kt_diagnosis *diagnosis = why.kernels.items[0].diagnoses.items;
    assert_string_equal(diagnosis->cause->name, cause);
    return diagnosis;
}

static void a_gain_ends_where_another_unit_becomes_the_limit(void **state)
{
    begin(true);
    count(KT_ACCESS_SHARED_LOAD, 500, 32, 32, 1);
    count(KT_ACCESS_GLOBAL_LOAD, 1000, 32, 4, 4);
    assert_near(first_diagnosis("bank-conflicts")->gain, working * 0.75, 0.001);
}

/* Local memory is at 30% of its peak, and the instructions, at 15%, can go on to 75%. */
static void the_next_unit_need_not_be_as_slow_as_the_one_that_is_relieved(void **state)
{
    begin(true);
    count(KT_ACCESS_LOCAL_STORE, 1500, 32, 4, 4);
    count(KT_ACCESS_INSTRUCTIONS, 12000, 32, 0, 0);
    assert_near(first_diagnosis("local-memory")->gain, working * 0.8, 0.001);
}

/* 3,200 sectors are 16% of the peak, and count as 30%. */
static void scattered_sectors_cost_twice(void **state)
{
    begin(true);
    count(KT_ACCESS_GLOBAL_LOAD, 100, 32, 32, 4);
    assert_near(first_diagnosis("uncoalesced")->gain, working * 0.875, 0.001);
}

static void shared_memory_without_conflicts_can_be_the_limit(void **state)
{
    begin(true);
    count(KT_ACCESS_SHARED_LOAD, 18000, 32, 1, 1);
    assert_int_equal(first_diagnosis("memory-bandwidth")->advice.size, 0);
}

static struct kt_access_count *last_count(void)
{
    struct kt_launch *launch = &trace.launches.items[trace.launches.count - 1];
    return &launch->accesses.items[launch->accesses.count - 1];
}

static void count_crowded_atomics(uint64_t loads)
{
    begin_with_times(SMS, SMS);
    count(KT_ACCESS_GLOBAL_LOAD, loads, 32, 4, 4);
    count(KT_ACCESS_SHARED_ATOMIC, 100, 32, 8, 1);
    last_count()->addresses = last_count()->lanes / 8;
    build_done("crowded");
}

/* A hundred requests of eight turns each take 12,800 cycles at worst. */
static void atomics_in_shared_memory_get_the_time_that_loads_cannot_take(void **state)
{
    count_crowded_atomics(2);
    assert_near(first_diagnosis("atomics")->gain, 0.64, 0.001);
    count_crowded_atomics(20);
    first_diagnosis("memory-latency");
}

static void count_scattered_atomics(uint64_t contending_warps)
{
    begin_with_times(SMS, SMS);
    count(KT_ACCESS_GLOBAL_ATOMIC, 50, 32, 20, 4);
    last_count()->addresses = last_count()->lanes;
    last_count()->warps = 2048;
    last_count()->contending_warps = contending_warps;
    build_done("scattered");
}

static void atomics_on_a_small_table_are_told_from_chance(void **state)
{
    count_scattered_atomics(64);
    assert_contains(kt_buffer_text(&first_diagnosis("atomics")->evidence), "a small table");
    count_scattered_atomics(3);
    first_diagnosis("unknown");
}

static void a_fault_of_a_unit_that_is_not_the_limit_is_not_named(void **state)
{
    begin(true);
    count(KT_ACCESS_GLOBAL_LOAD, 100, 32, 32, 4);
    count(KT_ACCESS_INSTRUCTIONS, 70000, 32, 0, 0);
    assert_int_equal(first_diagnosis("compute")->advice.size, 0);
}

/* As in double precision: 49% of the schedulers' rate. */
static void a_pipe_of_half_rate_can_be_the_limit(void **state)
{
    begin(true);
    count(KT_ACCESS_INSTRUCTIONS, 39200, 32, 0, 0);
    first_diagnosis("compute");
    count(KT_ACCESS_GLOBAL_LOAD, 1000, 32, 4, 4);
    first_diagnosis("unknown");
}

static void counts_that_explain_little_of_a_run_are_unknown(void **state)
{
    begin(true);
    count(KT_ACCESS_GLOBAL_LOAD, 10, 32, 32, 4);
    assert_true(isnan(first_diagnosis("unknown")->gain));
}

static void a_gain_without_a_run_says_so(void **state)
{
    begin(false);
    count(KT_ACCESS_GLOBAL_LOAD, 1000, 32, 32, 4);
    assert_contains(kt_buffer_text(&first_diagnosis("uncoalesced")->evidence),
                    "no run of a like length was timed");
}

static void idle_lanes_are_divergence_only_with_a_branch_that_parts_them(void **state)
{
    begin(true);
    count(KT_ACCESS_INSTRUCTIONS, 60000, 8, 0, 0);
    first_diagnosis("compute");
    count(KT_ACCESS_BRANCH, 10, 32, 1, 0);
    assert_near(first_diagnosis("divergence")->gain, working * 0.75, 0.001);
}

static const char *all_causes(void)
{
    build_done("mixed");
    kt_why_free(&why);
    assert_ok(kt_why_build(&why, &trace, 1, 1, &error));
    const char *names = "";
    kt_array_each (diagnosis, &why.kernels.items[0].diagnoses)
        names = text_of("%s %s", names, diagnosis->cause->name);
    return names + 1;
}

static void times_and_counts_each_name_their_cause(void **state)
{
    begin_with_times(SMS / 2, SMS / 2);
    count(KT_ACCESS_GLOBAL_LOAD, 500, 32, 32, 4);
    assert_string_equal(all_causes(), "uncoalesced few-blocks");
    const struct kt_evidence *evidence = &why.kernels.items[0].evidence;
    assert_near(evidence->demand.run_ns, RUN_NS, 1);
    assert_near(evidence->account.total_ns, RUN_NS, 1);
}

static void counts_of_another_shape_are_not_used(void **state)
{
    begin_with_times(SMS, 2 * SMS);
    count(KT_ACCESS_GLOBAL_LOAD, 1000, 32, 32, 4);
    assert_string_equal(all_causes(), "unknown");
}

static void counts_are_not_set_against_runs_of_varying_length(void **state)
{
    begin_with_times(SMS, SMS);
    count(KT_ACCESS_GLOBAL_LOAD, 2000, 32, 4, 4);
    assert_string_equal(all_causes(), "memory-bandwidth");

    begin_with_times(SMS, SMS);
    count(KT_ACCESS_GLOBAL_LOAD, 2000, 32, 4, 4);
    add_run(RUN_NS);
    add_run(10 * (int64_t)RUN_NS);
    assert_string_equal(all_causes(), "unknown");
}

static void time_that_only_loads_can_explain_is_latency(void **state)
{
    begin_with_times(SMS, SMS);
    count(KT_ACCESS_GLOBAL_LOAD, 30, 32, 4, 4);
    count(KT_ACCESS_INSTRUCTIONS, 200, 32, 0, 0);
    assert_string_equal(all_causes(), "memory-latency");
    assert_near(why.kernels.items[0].diagnoses.items[0].gain, 0.94, 0.001);
}

static void a_long_chain_of_arithmetic_is_no_latency_of_memory(void **state)
{
    static const uint64_t cases[][2] = {{30, 3000}, {2, 200}};
    for (size_t i = 0; i < KT_COUNT(cases); i++) {
        begin_with_times(SMS, SMS);
        count(KT_ACCESS_GLOBAL_LOAD, cases[i][0], 32, 4, 4);
        count(KT_ACCESS_INSTRUCTIONS, cases[i][1], 32, 0, 0);
        assert_string_equal(all_causes(), "unknown");
    }
}

int main(void)
{
    int failures = RUN_TESTS(
        TEST(a_gain_ends_where_another_unit_becomes_the_limit),
        TEST(the_next_unit_need_not_be_as_slow_as_the_one_that_is_relieved),
        TEST(scattered_sectors_cost_twice), TEST(a_pipe_of_half_rate_can_be_the_limit),
        TEST(shared_memory_without_conflicts_can_be_the_limit),
        TEST(atomics_in_shared_memory_get_the_time_that_loads_cannot_take),
        TEST(atomics_on_a_small_table_are_told_from_chance),
        TEST(a_fault_of_a_unit_that_is_not_the_limit_is_not_named),
        TEST(counts_that_explain_little_of_a_run_are_unknown), TEST(a_gain_without_a_run_says_so),
        TEST(times_and_counts_each_name_their_cause), TEST(counts_of_another_shape_are_not_used),
        TEST(counts_are_not_set_against_runs_of_varying_length),
        TEST(time_that_only_loads_can_explain_is_latency),
        TEST(a_long_chain_of_arithmetic_is_no_latency_of_memory),
        TEST(idle_lanes_are_divergence_only_with_a_branch_that_parts_them));
    kt_why_free(&why);
    return failures;
}
