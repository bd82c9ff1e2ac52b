/* Each hang of hangs.cu, through each way of adding probes. The kernel gives up by itself after
 * 20 s, unless its spin is bare, and every capture has a timeout. */
#include "analyze/sync/stuck.h"
#include "tests/support/inspect.h"

#include <math.h>
#include <signal.h>

#define SOURCE "tests/gpu/programs/hangs.cu"

enum {
    HOPPER = 90,
    FAULTY_BLOCK = 5
};

static const struct way {
    const char *options, *program;
    const char *wait, *barrier; /* the comments on their lines */
    bool knows_pops;
} ways[] = {
    {"", "hangs", "the range of the wait", "the range of the barrier", false},
    {"", "hangs-markers", "the range of the wait", "the range of the barrier", true},
    {"--auto --instrument ptx", "hangs-plain", "the wait", "the barrier", true},
    {"--auto --instrument sass", "hangs-plain", "the wait", "the barrier", true},
};

static const struct way *const patched = &ways[3];

static const struct kt_launch *hang;

static uint32_t line_of(const char *comment)
{
    return (uint32_t)strtoul(run_ok("grep -n '// %s$' " SOURCE, comment).out, NULL, 10);
}

static void load_hang(void)
{
    if (trace.devices.items[0].compute_capability < HOPPER)
        skip_because("bulk copies need Hopper");
    assert_true(trace.launches.count > 0);
    hang = load_launch(trace.launches.count - 1);
    for (const struct kt_launch *launch = trace.launches.items; launch < hang; launch++)
        assert_false(launch->unfinished);
    assert_true(hang->unfinished);
    assert_int_equal(events.warps.count, 8 * 4);
    assert_int_equal(hang->problems.count, 0);
}

static struct outcome interrupt(const struct way *way, const char *options, const char *scenario)
{
    struct outcome outcome = capture_ending_in(
        128 + SIGINT, text_of("%s %s --timeout 10 --env SIGNAL=%d", way->options, options, SIGINT),
        text_of("env --default-signal=INT $PROGRAMS/%s %s", way->program, scenario));
    load_hang();
    return outcome;
}

static struct kt_whereabouts whereabouts(uint32_t index)
{
    const struct kt_warp *warp = &events.warps.items[FAULTY_BLOCK * 4 + index];
    assert_true(kt_warp_is_unfinished(warp));
    return kt_whereabouts_of(&events, warp);
}

/* `places` has w for the wait and b for the barrier, for each warp of the faulty block. */
static void assert_places(const struct way *way, const char *places, uint32_t turn)
{
    assert_int_equal(hang->unfinished_warps, 4);
    for (uint32_t index = 0; index < 4; index++) {
        if (places[index] == '.')
            continue;
        struct kt_whereabouts where = whereabouts(index);
        assert_non_null(where.range);
        assert_int_equal(trace.sites.items[where.range->site].line,
                         line_of(places[index] == 'w' ? way->wait : way->barrier));
        assert_int_equal(where.turn, turn);
        assert_int_equal(where.may_have_left, !way->knows_pops || turn == KT_NONE);
        if (way == patched && turn == KT_NONE)
            assert_true(isnan(where.waited_ns));
        else
            assert_true(where.waited_ns > 0.3e9 && where.waited_ns < 10e9);
    }
}

static void a_missing_arrive_is_named(void **state)
{
    for (const struct way *way = ways; way < ways + KT_COUNT(ways); way++) {
        assert_contains(interrupt(way, "", "missing_arrive").err, "block 5: ");
        assert_places(way, "bwww", 3);
    }
}

static void with_edges_the_warp_that_should_signal_is_named(void **state)
{
    struct way edges = {"--auto=edges", "hangs-plain", "the wait", "the barrier", true};
    assert_contains(interrupt(&edges, "", "missing_arrive").err,
                    "; warp 0, which signalled there earlier, is at block_barrier");
    assert_places(&edges, "bwww", 3);
}

/* ptxas gives the first try of a bare spin the line of the branch before it. */
static void the_patcher_names_that_warp_too(void **state)
{
    struct way edges = {.options = "--auto=edges --instrument sass", .program = "hangs-bare"};
    assert_contains(interrupt(&edges, "", "missing_arrive").err,
                    " in turn 3; warp 0, which signalled there earlier, is at block_barrier");
}

static void a_wrong_phase_is_named(void **state)
{
    for (const struct way *way = ways; way < ways + KT_COUNT(ways); way++) {
        interrupt(way, "", "wrong_phase");
        assert_places(way, "bbwb", 3);
    }
}

static void a_wrong_byte_count_is_named(void **state)
{
    for (const struct way *way = ways; way < ways + KT_COUNT(ways); way++) {
        interrupt(way, "", "wrong_bytes");
        assert_places(way, "bwww", 3);
    }
}

static void a_skipped_barrier_is_named(void **state)
{
    for (const struct way *way = ways; way < ways + KT_COUNT(ways); way++) {
        interrupt(way, "", "skipped_barrier");
        assert_places(way, "bb.b", 3);
        assert_int_equal(trace.sites.items[whereabouts(2).range->site].line, line_of(way->wait));
        assert_int_equal(whereabouts(2).turn, 4);
    }
}

static void a_warp_that_left_its_wait_is_not_said_to_be_there(void **state)
{
    for (const struct way *way = ways; way < ways + KT_COUNT(ways); way++) {
        interrupt(way, "", "endless_poll");
        assert_places(way, "bb.b", 3);
        struct kt_whereabouts where = whereabouts(2);
        if (!way->knows_pops) {
            assert_true(where.may_have_left);
            continue;
        }
        assert_null(where.range);
        assert_int_equal(trace.sites.items[where.after->site].line, line_of(way->wait));
    }
}

static void a_warp_that_is_full_shows_where_it_is(void **state)
{
    for (const struct way *way = ways; way < ways + KT_COUNT(ways); way++) {
        assert_contains(interrupt(way, "--buffer-size 64K", "full").err, "ran out of room");
        assert_places(way, "bwww", KT_NONE);
    }
}

static void a_hang_is_saved_in_a_graph(void **state)
{
    for (const struct way *way = ways; way < ways + KT_COUNT(ways); way++) {
        interrupt(way, "", "graph");
        assert_places(way, "bwww", 3);
    }
}

static void a_hang_is_saved_wherever_the_program_waits(void **state)
{
    static const char *const scenarios[] = {"copying", "queueing", "loading", "freeing"};
    for (size_t i = 0; i < KT_COUNT(ways); i++) {
        for (size_t j = 0; j < 2; j++) {
            interrupt(&ways[i], "--kernel pipeline", scenarios[(i + j) % KT_COUNT(scenarios)]);
            assert_places(&ways[i], "bwww", 3);
        }
    }
}

static void a_kernel_that_keeps_working_is_not_called_stuck(void **state)
{
    for (const struct way *way = ways; way < ways + KT_COUNT(ways); way++) {
        assert_contains(interrupt(way, "--buffer-size 1M", "endless").err,
                        "blocks 0-7: no warp is stuck");
        assert_int_equal(hang->unfinished_warps, 8 * 4);
    }
}

/* Its 40 barriers are more than the first word of a cell can tell apart. */
static void a_wait_that_cannot_be_told_from_others_is_named_with_them(void **state)
{
    interrupt(patched, "", "many_sites");
    struct kt_whereabouts where = whereabouts(1);
    assert_non_null(where.range);
    assert_contains(span_name(where.range), " or ");
    assert_contains(span_name(where.range), text_of("hangs.cu:%u", line_of("the last barrier")));
    assert_int_equal(where.turn, KT_NONE);
}

static void a_timeout_and_a_signal_to_ktrace_save_the_launch(void **state)
{
    struct outcome outcome =
        capture_ending_in(124, "--auto --timeout 3", "$PROGRAMS/hangs-plain missing_arrive");
    load_hang();
    assert_places(patched, "bwww", 3);
    assert_contains(outcome.err, "block 5: warps 1-3 have waited ");
    assert_contains(outcome.err, text_of(" at mbarrier_wait hangs.cu:%u in turn 3; warp 0 ",
                                         line_of("the wait")));

    capture_ending_in(128 + SIGTERM,
                      text_of("--auto --timeout 10 --env TO_KTRACE=1 --env SIGNAL=%d", SIGTERM),
                      "$PROGRAMS/hangs-plain missing_arrive");
    load_hang();
    assert_places(patched, "bwww", 3);
}

int main(int count, char **words)
{
    if (count > 1)
        cmocka_set_test_filter(words[1]);
    setenv("KTRACE_CACHE", scratch_path("cache"), true);
    return RUN_TESTS(TEST(a_missing_arrive_is_named),
                     TEST(with_edges_the_warp_that_should_signal_is_named),
                     TEST(the_patcher_names_that_warp_too), TEST(a_wrong_phase_is_named),
                     TEST(a_wrong_byte_count_is_named), TEST(a_skipped_barrier_is_named),
                     TEST(a_warp_that_left_its_wait_is_not_said_to_be_there),
                     TEST(a_warp_that_is_full_shows_where_it_is), TEST(a_hang_is_saved_in_a_graph),
                     TEST(a_hang_is_saved_wherever_the_program_waits),
                     TEST(a_wait_that_cannot_be_told_from_others_is_named_with_them),
                     TEST(a_kernel_that_keeps_working_is_not_called_stuck),
                     TEST(a_timeout_and_a_signal_to_ktrace_save_the_launch));
}
