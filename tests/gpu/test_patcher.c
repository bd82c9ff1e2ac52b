#include "base/text.h"
#include "tests/support/probed.h"

enum {
    /* The launch of `turns` in patched.cu. */
    BLOCKS = 12,
    BLOCK_WARPS = 4
};

static void capture_patched(const char *options, const char *command)
{
    need_patcher();
    capture_same_output(options, command);
}

static const struct kt_kernel *kernel_named(const char *name)
{
    kt_array_each (kernel, &trace.kernels)
        if (strcmp(kernel->name, name) == 0)
            return kernel;
    fail_test("no kernel %s", name);
}

static const struct kt_span *span_of(size_t warp, size_t number)
{
    assert_true(number < events.warps.items[warp].span_count);
    return &events.spans.items[events.warps.items[warp].first_span + number];
}

static void assert_whole(void)
{
    kt_array_each (launch, &trace.launches) {
        assert_int_equal(launch->problems.count, 0);
        assert_int_equal(launch->lost_events, 0);
    }
}

static void check_flow(void)
{
    static const char *const patched[] = {"winding", "leaving", "empty"};
    for (size_t i = 0; i < KT_COUNT(patched); i++)
        assert_int_equal(kernel_named(patched[i])->traced, KT_TRACED_SASS);
    assert_whole();
    assert_int_equal(events.warps.count, 64 * 4);
    kt_array_each (warp, &events.warps)
        assert_int_equal(warp->span_count, 14);
    assert_contains(span_name(span_of(0, 0)), "block_barrier winding+0x");
    assert_contains(kernel_named("talking")->reason, "printf");
    load_launch(1);
    assert_int_equal(events.warps.count, BLOCKS * BLOCK_WARPS);
}

static void every_kind_of_flow_gives_the_same_bits(void **state)
{
    capture_patched("--auto", "$PROGRAMS/patched flow");
    check_flow();
    assert_int_equal(kernel_named("scaled")->traced, KT_TRACED_SASS);
    const struct kt_kernel *winding = kernel_named("winding");
    assert_int_equal(winding->resources.registers, winding->unprobed.registers);
}

static void a_twin_in_its_own_module_shares_the_variables(void **state)
{
    capture_patched("--auto", "$PROGRAMS/patched-apart flow");
    check_flow();
    assert_contains(kernel_named("scaled")->reason, "__constant__");
    assert_contains(kernel_named("pointing")->reason, "__constant__");
    assert_contains(notices(), "to patch their kernels");
}

static void instructions_under_way_do_not_meet_the_epilogue(void **state)
{
    capture_patched("--auto", "$PROGRAMS/patched abandon");
    assert_int_equal(trace.launches.count, 3);
    assert_whole();
    for (size_t launch = 0; launch < 3; launch++) {
        load_launch(launch);
        assert_int_equal(events.warps.count, 64);
        kt_array_each (warp, &events.warps)
            assert_in_range(warp->end - warp->start, 1, 100000000);
    }
}

static void lanes_that_reach_a_barrier_apart_lose_nothing(void **state)
{
    capture_patched("--auto", "$PROGRAMS/patched grid 10");
    assert_int_equal(trace.kernels.items[0].traced, KT_TRACED_SASS);
    assert_whole();
    kt_array_each (warp, &events.warps)
        assert_int_equal(warp->span_count, 2 * 10);
}

static void kernels_that_wait_for_each_other_both_run(void **state)
{
    capture_patched("--auto", "$PROGRAMS/patched pair");
    assert_int_equal(trace.launches.count, 2);
    capture_patched("--auto", "$PROGRAMS/patched-apart pair");
    assert_int_equal(trace.launches.count, 1);
    assert_contains(kernel_named("releasing")->reason, "another kernel was still running");
}

static double held_ns(void)
{
    double ns = 0;
    kt_array_each (activity, &trace.activities)
        if (activity->kind == KT_ACTIVITY_HOLD)
            ns += (double)(activity->end_ns - activity->start_ns);
    return ns;
}

static void no_twin_is_loaded_beside_an_unrecorded_kernel(void **state)
{
    for (int is_far = 0; is_far <= 1; is_far++) {
        capture_patched("--auto --kernel 'winding|empty|releasing'",
                        text_of("$PROGRAMS/patched-apart trio %d", is_far));
        assert_int_equal(trace.launches.count, 1);
        assert_true(held_ns() >= 5e9);
        assert_contains(kernel_named("empty")->reason, "another kernel was still running");
        assert_contains(kernel_named("releasing")->reason, "another kernel was still running");
    }
}

/* Returns warp 1's wait at the barrier that warp 0 is late for. */
static const struct kt_span *capture_wait(const char *scenario, uint64_t cycles)
{
    capture_patched("--auto", text_of("$PROGRAMS/patched %s %zu", scenario, (size_t)cycles));
    load_launch(1);
    return span_of(1, 1);
}

static void waits_read_within_one_percent(void **state)
{
    static const uint64_t lengths[] = {20000, 100000000};
    static const char *const scenarios[] = {"late", "late-of-many"};
    for (size_t i = 0; i < KT_COUNT(lengths) * KT_COUNT(scenarios); i++) {
        uint64_t cycles = lengths[i / 2], read = capture_wait(scenarios[i % 2], cycles)->ticks;
        print_message("measured: a wait of %zu cycles reads %zu\n", (size_t)cycles, (size_t)read);
        assert_near(read, cycles, (double)cycles / 100);
        assert_whole();
    }
}

static void a_wait_that_outlasts_the_records_is_flagged(void **state)
{
    assert_near(capture_wait("late", 200000000)->ticks, 200000000, 2000000);
    assert_whole();
    assert_true(capture_wait("late-of-many", 200000000)->flags & KT_SPAN_UNCERTAIN);
}

static void check_turns(uint32_t turns)
{
    kt_array_each (warp, &events.warps)
        assert_int_equal(warp->span_count, turns + warp->block);
    assert_whole();
}

static void every_event_is_counted(void **state)
{
    capture_patched("--auto", "$PROGRAMS/patched turns 50000");
    assert_int_equal(events.warps.count, BLOCKS * BLOCK_WARPS);
    check_turns(50000);
}

static void a_full_slot_counts_what_it_loses(void **state)
{
    capture_patched("--auto --events-per-warp 10", "$PROGRAMS/patched turns 1000");
    kt_array_each (warp, &events.warps) {
        assert_int_equal(warp->span_count, 5);
        assert_int_equal(warp->lost_events, 2 * (1000 + warp->block) - 10);
    }
}

static void chosen_warps_alone_record(void **state)
{
    capture_patched("--auto --blocks 2-10:3 --warps 1,3", "$PROGRAMS/patched turns 20");
    assert_int_equal(events.warps.count, 3 * 2);
    for (uint32_t i = 0; i < events.warps.count; i++) {
        assert_int_equal(events.warps.items[i].block, 2 + i / 2 * 3);
        assert_int_equal(events.warps.items[i].index, 1 + i % 2 * 2);
    }
    check_turns(20);
}

static void graphs_record_each_replay(void **state)
{
    static const char *const programs[] = {"patched", "patched-apart"};
    for (size_t i = 0; i < KT_COUNT(programs); i++) {
        capture_patched("--auto --skip 1", text_of("$PROGRAMS/%s graph 20", programs[i]));
        assert_int_equal(trace.launches.count, 2);
        assert_int_equal(trace.kernels.count, 1);
        load_launch(1);
        assert_int_equal(events.warps.count, BLOCKS * BLOCK_WARPS);
        check_turns(20);
    }
}

static void a_loop_of_a_graph_records_each_pass(void **state)
{
    capture_patched("--auto --kernel turns", "$PROGRAMS/patched loop 20");
    assert_int_equal(trace.launches.count, 5);
    for (size_t pass = 0; pass < 5; pass++) {
        load_launch(pass);
        assert_int_equal(events.warps.count, BLOCKS * BLOCK_WARPS);
        check_turns(20);
    }
}

static void a_cubin_that_was_patched_before_records_without_auto(void **state)
{
    need_patcher();
    run_ok("$CUDA_HOME/bin/nvcc -cubin -arch=sm_90 tests/gpu/programs/patched.cu -o "
           "$SCRATCH/own.cubin");
    run_ok("$KTRACE instrument $SCRATCH/own.cubin -o $SCRATCH/patched.cubin");
    const char *plain = run_ok("$BUILD/tests/gpu/programs/patched turns 20").out;
    assert_string_equal(capture("", "$PROGRAMS/patched file 20 $SCRATCH/patched.cubin").out, plain);
    assert_int_equal(events.warps.count, BLOCKS * BLOCK_WARPS);
    check_turns(20);
}

/* A line for each name: how many spans of it the first launch has. */
static const char *count_gemm_events(const char *way)
{
    capture_patched(text_of("--auto --instrument %s", way), "$PROGRAMS/digest-hopper_gemm 2048 1");
    assert_string_equal(kt_traced_name(trace.kernels.items[0].traced), way);
    assert_whole();
    assert_int_equal(check_barriers(), events.warps.count);
    struct kt_buffer counts = {0};
    kt_array_each (site, &trace.sites)
        if (count_spans(site->name))
            kt_buffer_printf(&counts, "%s %zu\n", site->name, count_spans(site->name));
    write_file(scratch_path("counts"), counts.bytes, counts.size);
    kt_buffer_free(&counts);
    return run_ok("sort -u $SCRATCH/counts").out;
}

static void both_ways_count_the_same_in_the_gemm(void **state)
{
    const char *compiled = count_gemm_events("ptx");
    assert_contains(compiled, "wgmma_issue");
    assert_string_equal(count_gemm_events("sass"), compiled);
}

int main(int count, char **words)
{
    if (count > 1)
        cmocka_set_test_filter(words[1]);
    setenv("KTRACE_CACHE", scratch_path("cache"), true);
    return RUN_TESTS(
        TEST(every_kind_of_flow_gives_the_same_bits),
        TEST(a_twin_in_its_own_module_shares_the_variables), TEST(waits_read_within_one_percent),
        TEST(instructions_under_way_do_not_meet_the_epilogue),
        TEST(lanes_that_reach_a_barrier_apart_lose_nothing),
        TEST(kernels_that_wait_for_each_other_both_run),
        TEST(no_twin_is_loaded_beside_an_unrecorded_kernel),
        TEST(a_wait_that_outlasts_the_records_is_flagged), TEST(every_event_is_counted),
        TEST(a_full_slot_counts_what_it_loses), TEST(chosen_warps_alone_record),
        TEST(graphs_record_each_replay), TEST(a_loop_of_a_graph_records_each_pass),
        TEST(a_cubin_that_was_patched_before_records_without_auto),
        TEST(both_ways_count_the_same_in_the_gemm));
}
