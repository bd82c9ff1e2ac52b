#include "model/filter.h"
#include "model/trace_filter.h"
#include "tests/support/answers.h"

static const char *build_two_kernels(void)
{
    build_trace();
    for (uint64_t launch = 0; launch < 5; launch++) {
        build_launch(launch % 2 ? "_Z3oddPf" : "even", 4, 32);
        for (uint16_t block = 0; block < 4; block++) {
            build_warp(block, 0, block, 0, 10000, NULL);
            build_range("first", 0, 1000 + launch);
            build_range("second", 4000, 6000 + block);
            build_payload(KT_PAYLOAD_U32, 100U + block);
            build_mark("done", 9000);
        }
    }
    return build_done("two");
}

static void launches_keep_their_numbers(void **state)
{
    static const char *const cases[][2] = {
        {"--kernel odd", "1 1001\n3 1003\n"},
        {"--kernel _Z3", "1 1001\n3 1003\n"},
        {"--launch 4", "4 1004\n"},
        {"--launch '0, 3-'", "0 1000\n4 1004\n3 1003\n"},
        {"--launch 0-:4", "0 1000\n4 1004\n"},
        {"--launch last", "4 1004\n3 1003\n"},
        {"--launch 1-2 --kernel even", "2 1002\n"},
    };
    const char *path = build_two_kernels();
    for (size_t i = 0; i < KT_COUNT(cases); i++)
        assert_stats(path, text_of("-n first --by launch %s", cases[i][0]), "launch max_cycles",
                     cases[i][1]);
    assert_contains(run_ok("$KTRACE stats %s -k odd", path).out, "2 launches of 1 kernel, 8 warps");
}

static void chosen_blocks_keep_their_payloads_and_the_grid_is_then_unknown(void **state)
{
    const char *path = build_two_kernels();
    assert_stats(path, "-l 0 --blocks 1,3 -n second --by payload", "payload max_cycles",
                 "101 2001\n103 2003\n");
    assert_stats(path, "-l 0 --blocks 1,3 -r grid", "grid_blocks blocks waves idle_percent",
                 "4 2 - -\n");
    struct outcome outcome = run_ok("$KTRACE stats %s -l 0 --blocks 1,3", path);
    assert_contains(outcome.out, "2 warps, 10 events");
    assert_contains(outcome.err, "--blocks 1,3");
}

static void a_time_clips_ranges_which_are_then_not_measured(void **state)
{
    static const char *const spellings[] = {"250ns-4us", "0.25-4us", "'0.25 us - 0.004 ms'"};
    const char *path = build_two_kernels();
    for (size_t i = 0; i < KT_COUNT(spellings); i++)
        assert_stats(path, text_of("-l 0 --time %s", spellings[i]),
                     "name count unmeasured total_cycles lifetime_percent",
                     "second 4 0 8006 -\nfirst 0 4 0 -\n");
    assert_stats(path, "-l 0 --time 4us-", "name count", "done 4\n");
    assert_stats(path, "-l 0 --time -1ms -n first", "count lifetime_percent", "4 10.0\n");
}

static void tables_for_people_show_what_was_not_measured_or_judged(void **state)
{
    const char *path = build_two_kernels();
    const char *whole = run_ok("$KTRACE stats %s", path).out;
    assert_lacks(whole, "unmeasured");
    assert_lacks(whole, "lifetimes");
    const char *clipped = run_ok("$KTRACE stats %s --time 250ns-4us", path).out;
    assert_contains(clipped, "unmeasured");
    assert_contains(clipped, "lifetimes, which are unknown in 2 kernels");
    assert_contains(run_ok("$KTRACE stats %s -k odd --time 1us- -r findings", path).out,
                    "lifetimes, which are unknown in 1 kernel.");
}

static void a_clipped_block_has_no_duration(void **state)
{
    build_trace();
    build_launch("k", 2, 32);
    for (uint16_t block = 0; block < 2; block++) {
        build_warp(block, 0, block, 0, block ? 9000 : 1000, NULL);
        build_range("work", 0, 500);
    }
    const char *path = build_done("blocks");
    assert_stats(path, "--time -1us -r blocks", "duration_cycles times_median last_warp straggler",
                 "1000 - 0 -\n- - - -\n");
    assert_stats(path, "--time -1us -r grid", "blocks p50_block_cycles max_block_cycles stragglers",
                 "2 - - -\n");
}

/* The time begins between the two warps' first marks. */
static void marks_of_different_rounds_make_no_spread(void **state)
{
    build_trace();
    build_launch("k", 1, 64);
    for (uint32_t warp = 0; warp < 2; warp++) {
        build_warp(0, warp, 0, 0, 10000, NULL);
        build_mark("round", 1900 + 200 * warp);
        build_mark("round", 7900 + 200 * warp);
    }
    assert_stats(build_done("rounds"), "--time 1us- -r checkpoints", "measure max_cycles",
                 "since_mark 6000\n");
}

/* A launch has 4 warps, each with the spans "first", "second" and "done": ids 3b to 3b + 2. */
static void ids_survive_one_filter_after_another(void **state)
{
    build_two_kernels();
    assert_int_equal(kt_events_span_id(&events, 7), 7);
    assert_int_equal(kt_events_find_span(&events, 7), 7);
    assert_int_equal(kt_events_find_span(&events, 12), KT_NONE);

    struct kt_filter_options options = {.launches = "2", .blocks = "1-3", .time = "1us-"};
    assert_ok(kt_filter_apply(&options, &trace, &error));
    const struct kt_launch *launch = load_launch(0);
    assert_int_equal(kt_launch_number(&trace, 0), 2);
    assert_int_equal(events.spans.count, 6);
    assert_int_equal(kt_events_warp_id(&events, 0), 1);
    assert_int_equal(kt_events_span_id(&events, 0), 4);
    assert_int_equal(kt_events_find_span(&events, 7), 2);
    assert_int_equal(kt_events_find_span(&events, 6), KT_NONE);

    struct kt_filter second = {0};
    assert_ok(kt_numbers_parse(&second.sms, "sm=", "2", &error));
    assert_true(kt_filter_events(&second, &trace, launch, &events));
    assert_int_equal(kt_events_find_warp(&events, 2), 0);
    assert_int_equal(kt_events_find_warp(&events, 3), KT_NONE);
    assert_int_equal(kt_events_find_span(&events, 4), KT_NONE);
    assert_int_equal(kt_events_find_span(&events, 7), 0);
    assert_string_equal(span_name(&events.spans.items[0]), "second");
    assert_string_equal(span_payload(&events.spans.items[0]), "102");
    kt_filter_free(&second);

    /* The next load starts from the recorded launch again. */
    load_launch(0);
    assert_int_equal(kt_events_find_span(&events, 4), 0);
}

static void mistakes_name_their_cause(void **state)
{
    static const struct {
        const char *options, *message;
        int status;
    } mistakes[] = {
        {"--kernel none", "nothing matches --kernel none", 1},
        {"--launch 5", "its 5 launches", 1},
        {"--blocks 9", "nothing matches --blocks 9", 1},
        {"--time 1s-", "nothing matches --time 1s-", 1},
        {"--name none", "no range or mark matches", 1},
        {"--kernel '('", "not a regular expression", 2},
        {"--wait '['", "--wait", 2},
        {"--launch 3-1", "--launch takes numbers", 2},
        {"--launch ''", "--launch takes numbers", 2},
        {"--blocks 0:0", "--blocks takes numbers", 2},
        {"--blocks 99999999999", "--blocks takes numbers", 2},
        {"--time 5-9", "--time takes", 2},
        {"--time 9us-5us", "--time takes", 2},
        {"--by colour", "cannot group by 'colour'", 2},
        {"--report all", "'all' is not a report", 2},
        {"--report grid --by sm", "--by does not apply", 2},
        {"--report overlap --subtract-probes", "does not apply", 2},
    };
    const char *path = build_two_kernels();
    for (size_t i = 0; i < KT_COUNT(mistakes); i++) {
        struct outcome outcome = run("$KTRACE stats %s %s", path, mistakes[i].options);
        assert_contains(outcome.err, mistakes[i].message);
        assert_int_equal(outcome.status, mistakes[i].status);
        assert_string_equal(outcome.out, "");
    }
}

int main(void)
{
    return RUN_TESTS(TEST(launches_keep_their_numbers),
                     TEST(chosen_blocks_keep_their_payloads_and_the_grid_is_then_unknown),
                     TEST(a_time_clips_ranges_which_are_then_not_measured),
                     TEST(tables_for_people_show_what_was_not_measured_or_judged),
                     TEST(a_clipped_block_has_no_duration),
                     TEST(marks_of_different_rounds_make_no_spread),
                     TEST(ids_survive_one_filter_after_another), TEST(mistakes_name_their_cause));
}
