#include "tests/support/numbers.h"

static void every_runtime_and_way_of_loading_records(void **state)
{
    static const char *const commands[] = {"$PROGRAMS/launches", "$PROGRAMS/launches-shared",
                                           "$PROGRAMS/launches-per-thread",
                                           "env CUDA_MODULE_LOADING=EAGER $PROGRAMS/launches"};
    for (size_t i = 0; i < KT_COUNT(commands); i++) {
        capture("", text_of("%s plain", commands[i]));
        assert_string_equal(launch_numbers(), "0 1 2 3 4 5 6 7 8 9");
        assert_string_equal(fault_notices(), "");
    }
}

static void eight_threads_make_their_first_launches_at_once(void **state)
{
    for (int eager = 0; eager < 2; eager++) {
        capture("", text_of("env CUDA_MODULE_LOADING=%s $PROGRAMS/launches threads",
                            eager ? "EAGER" : "LAZY"));
        assert_int_equal(trace.launches.count, 400);
        assert_lacks(launch_numbers(), "x");
    }
}

static void cluster_cooperative_and_dependent_launches_record(void **state)
{
    capture("", "$PROGRAMS/launches attributes");
    assert_string_equal(launch_numbers(), "0 1 2 3 4 5 6 7 8 9");
    const struct kt_launch *launches = trace.launches.items;
    assert_string_equal(kt_shape_show(launches[0].cluster).text, "2");
    assert_int_equal(launches[0].dynamic_shared, 100);
    assert_true(launches[9].start_ns < launches[8].start_ns + launches[8].duration_ns);
}

static void each_replay_of_a_captured_graph_is_a_launch(void **state)
{
    capture("", "$PROGRAMS/launches captured_graphs");
    assert_string_equal(launch_numbers(), "0x3 1x3 2x3 3x3 4x3 5x3 100 102 104");
}

static void built_cloned_and_updated_graphs_record(void **state)
{
    capture("", "$PROGRAMS/launches built_graphs");
    assert_string_equal(launch_numbers(), "0x400 1x2");
}

static void each_pass_of_a_while_node_is_a_launch(void **state)
{
    capture("", "$PROGRAMS/launches while_node");
    assert_string_equal(launch_numbers(), "0 1 2 3 4");
}

static void kernels_that_wait_for_each_other_finish_and_overlap(void **state)
{
    capture("", "$PROGRAMS/launches handshake");
    const struct kt_launch *first = load_launch(0), *second = load_launch(1);
    assert_true(second->start_ns < first->start_ns + first->duration_ns);
}

static void a_device_reset_loses_nothing(void **state)
{
    capture("", "$PROGRAMS/launches reset");
    assert_string_equal(launch_numbers(), "0 1 2 3 4");
    assert_string_equal(fault_notices(), "");
}

static void launches_are_chosen_by_name_and_number(void **state)
{
    capture("--kernel '^oth' --skip 1 --count 3", "$PROGRAMS/launches plain");
    assert_string_equal(launch_numbers(), "3 5 7");
    assert_string_equal(fault_notices(), "sampled with --kernel ^oth --skip 1 --count 3\n");
}

static void profiler_calls_bracket_what_is_recorded(void **state)
{
    capture("--start-paused", "$PROGRAMS/launches profiler_calls");
    assert_string_equal(launch_numbers(), "3 4 5");
    assert_contains(notices(), "recording turned off");
}

static void blocks_and_warps_are_sampled(void **state)
{
    capture("--blocks 1-:3 --warps 1,3-9", "$PROGRAMS/launches plain");
    const char *chosen = "";
    kt_array_each (warp, &events.warps)
        chosen = text_of("%s%u.%u ", chosen, warp->block, warp->index);
    assert_string_equal(chosen, "1.1 1.3 4.1 4.3 ");
    assert_string_equal(notices(), "sampled with --blocks 1-:3 --warps 1,3-9\n");
}

static void events_and_payloads_can_be_left_out(void **state)
{
    capture("--lifetimes-only", "$PROGRAMS/launches plain");
    assert_int_equal(events.warps.count, 20);
    assert_int_equal(events.spans.count, 0);
    assert_string_equal(notices(), "sampled with --lifetimes-only\n");
    capture("--no-payloads", "$PROGRAMS/launches plain");
    assert_string_equal(span_payload(need_span(0, "number", 0)), "");
}

static void assert_launches_whole(size_t first)
{
    for (size_t i = first; i < trace.launches.count; i++) {
        assert_int_equal(trace.launches.items[i].span_count, 64 * 8 * 128);
        assert_int_equal(
            trace.launches.items[i].lost_events + trace.launches.items[i].problems.count, 0);
    }
}

static void a_full_buffer_holds_launches_and_loses_none(void **state)
{
    capture("--buffer-size 20M", "$PROGRAMS/launches flood");
    assert_launches_whole(0);
    assert_int_equal(trace.launches.count, 1000);
    assert_contains(notices(), "held ");
}

static void launches_that_find_no_room_are_dropped_whole(void **state)
{
    capture("--buffer-size 20M --when-full drop", "$PROGRAMS/launches flood");
    assert_lacks(notices(), "held ");
    assert_launches_whole(0);
    assert_true(trace.kernels.items[0].dropped_busy > 0);
    assert_int_equal(trace.launches.count + trace.kernels.items[0].dropped_busy, 1000);
}

static void a_warp_that_never_ends_does_not_block_the_drain(void **state)
{
    capture("--buffer-size 20M", "$PROGRAMS/launches exits");
    assert_int_equal(count_spans("stayed"), 2);
    assert_contains(notices(), "missing 1 warp");
    assert_launches_whole(1);
    assert_int_equal(trace.launches.count, 1001);
}

static void drained_launches_survive_sigkill(void **state)
{
    capture_ending_in(137, "", "$PROGRAMS/launches killed");
    assert_string_equal(launch_numbers(), "0 1 2 3 4");
    assert_contains(notices(), "ended by signal 9");
}

static void drained_launches_survive_a_device_fault(void **state)
{
    capture_ending_in(1, "", "$PROGRAMS/launches faults");
    load_launch(4);
    assert_int_equal(count_spans("number"), 20);
    assert_contains(notices(), "illegal memory access");
}

int main(void)
{
    return RUN_TESTS(
        TEST(every_runtime_and_way_of_loading_records),
        TEST(eight_threads_make_their_first_launches_at_once),
        TEST(cluster_cooperative_and_dependent_launches_record),
        TEST(each_replay_of_a_captured_graph_is_a_launch),
        TEST(built_cloned_and_updated_graphs_record), TEST(each_pass_of_a_while_node_is_a_launch),
        TEST(kernels_that_wait_for_each_other_finish_and_overlap),
        TEST(a_device_reset_loses_nothing), TEST(launches_are_chosen_by_name_and_number),
        TEST(profiler_calls_bracket_what_is_recorded), TEST(blocks_and_warps_are_sampled),
        TEST(events_and_payloads_can_be_left_out),
        TEST(a_full_buffer_holds_launches_and_loses_none),
        TEST(launches_that_find_no_room_are_dropped_whole),
        TEST(a_warp_that_never_ends_does_not_block_the_drain),
        TEST(drained_launches_survive_sigkill), TEST(drained_launches_survive_a_device_fault));
}
