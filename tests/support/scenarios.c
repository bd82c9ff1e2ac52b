#include "tests/support/scenarios.h"

static void check_payloads(size_t warp)
{
    static const char *const expected[][2] = {
        {"i32", "-32"},
        {"u32", "4294967264"},
        {"i64", "-35184372088832"},
        {"u64", "18446744073709551615"},
        {"f32", "-3.25"},
        {"f64", "-3.25e-10"},
        {"f16", "-3.25"},
        {"enum", "7"},
        {"pointer", "0x1230"},
        {"lane_5", "5"},
        {"outer", ""},
    };
    for (size_t i = 0; i < KT_COUNT(expected); i++)
        assert_string_equal(span_payload(need_span(warp, expected[i][0], 0)), expected[i][1]);
}

void check_forms(void)
{
    assert_string_equal(fault_notices(), "");
    assert_string_equal(trace.kernels.items[0].name, "every_form");
    assert_in_range(trace.kernels.items[0].resources.registers, 8, 64);
    assert_int_equal(events.warps.count, 2);
    assert_int_equal(count_spans("in_flight"), 12);
    for (size_t warp = 0; warp < 2; warp++) {
        check_payloads(warp);
        assert_string_equal(trace.sites.items[events.warps.items[warp].role].name, "only");
        assert_in_range(kt_span_ticks(need_span(warp, "lane_5", 0)), 2000, 4000);
        /* Token i ends in turn i + 2. */
        for (size_t i = 0; i < 4; i++) {
            const struct kt_span *token = need_span(warp, "in_flight", i),
                                 *last_turn = need_span(warp, "inner", i + 2);
            assert_string_equal(span_payload(token), text_of("%zu", i));
            assert_in_range(kt_span_end(token), kt_span_start(last_turn), kt_span_end(last_turn));
            assert_int_equal(last_turn->depth, 1);
        }
    }
    assert_contains(trace.sites.items[events.spans.items[0].site].file, "counts.cu");
}

void check_divergence(void)
{
    assert_int_equal(count_spans("around"), 6);
    assert_int_equal(count_spans("with_lane_0"), 4);
    assert_int_equal(count_spans("any_range"), 2);
    assert_int_equal(count_spans("any_mark"), 2);
    assert_string_equal(span_payload(need_span(2, "any_range", 0)), "7");
    kt_array_each (warp, &events.warps)
        assert_int_equal(warp->flags, warp->index == 1 ? KT_WARP_WITHOUT_LANE_0 : 0);
    assert_contains(notices(), "2 warps ran annotations without lane 0");
}

void check_unbalanced(void)
{
    assert_int_equal(count_spans("sound"), 8);
    assert_int_equal(need_span(0, "sound", 0)->flags, KT_SPAN_EXTRA_POP);
    for (size_t warp = 0; warp < 4; warp++)
        assert_int_equal(need_span(warp, "sound", 1)->flags, 0);
    const struct kt_span *pushed = need_span(1, "never_popped", 0),
                         *started = need_span(2, "never_ended", 0);
    assert_true(pushed->flags & started->flags & KT_SPAN_UNCLOSED);
    assert_contains(notices(),
                    text_of("1 range pushed and never popped: \"never_popped\" at counts.cu:%s\n",
                            span_payload(pushed)));
    assert_contains(notices(),
                    text_of("1 range started and never ended: \"never_ended\" at counts.cu:%s\n",
                            span_payload(started)));
    assert_contains(notices(), "1 pop without a push: after \"sound\" at counts.cu:");
}

void check_overflow(unsigned kept)
{
    assert_int_equal(events.warps.count, 3);
    kt_array_each (warp, &events.warps)
        assert_int_equal(warp->lost_events, 999 + warp->block - kept);
    assert_contains(notices(),
                    text_of("lost %s of 3,000 events", kt_text_count(3000 - 3 * kept).text));
}

void check_wraps(void)
{
    const struct kt_span *range = need_span(0, "long", 0);
    const struct kt_warp *warp = events.warps.items;
    assert_string_equal(fault_notices(), "");
    assert_near(kt_span_ticks(range), strtod(span_payload(need_span(0, "cycles", 0)), NULL), 5000);
    assert_near(kt_events_ns(&events, warp->clock, kt_span_end(range)) -
                    kt_events_ns(&events, warp->clock, kt_span_start(range)),
                5e9, 1e5);
    assert_in_range(kt_span_ticks(need_span(1, "short", 0)), 1, 5000);
    assert_near(trace.launches.items[0].duration_ns, 5e9, 1e5);
}

void check_short_wraps(void)
{
    assert_true(need_span(0, "long", 0)->flags & KT_SPAN_UNCERTAIN);
    assert_true(need_span(1, "short", 0)->flags & KT_SPAN_UNCERTAIN);
    assert_contains(notices(), "cannot be timed");
    assert_int_equal(trace.devices.items[0].probe_cycles, 0);
    assert_near(trace.launches.items[0].duration_ns, 5e9, 1e5);
}
