/* Synthetic records of one warp under the short clock, whose last events found no room. */
#include "capture/spool/decoder.h"
#include "tests/support/scenarios.h"

enum {
    PUSH_SITE = 0x1020,
    KEPT_RECORDS = 10
};

static const double cycles_per_ns = 1.755;

static struct kt_stamp stamp_at(uint64_t cycle)
{
    uint64_t ns = (uint64_t)((double)cycle / cycles_per_ns);
    return (struct kt_stamp){(uint32_t)cycle, (uint32_t)ns & KT_TIMER_MASK,
                             (uint32_t)(cycle >> 32 | ns >> 32 << KTRACE_STAMP_TIMER_SHIFT)};
}

static bool is_uncertain(double first_range_ns, double unrecorded_ns)
{
    struct {
        struct kt_spool_warp warp;
        struct kt_record records[KEPT_RECORDS];
    } frame = {0};
    uint64_t cycle = 100;
    for (int i = 0; i < KEPT_RECORDS; i += 2, cycle += 100) {
        frame.records[i] = (struct kt_record){(uint32_t)cycle, ~(uint32_t)PUSH_SITE};
        cycle += i ? 100 : (uint64_t)(first_range_ns * cycles_per_ns);
        frame.records[i + 1] = (struct kt_record){(uint32_t)cycle, stamp_at(cycle).timer};
    }
    frame.warp.end = stamp_at(cycle + (uint64_t)(unrecorded_ns * cycles_per_ns));
    frame.warp.flags = KT_SPOOL_WARP_TRUNCATED;
    frame.warp.records = KEPT_RECORDS;
    frame.warp.events = 50;

    struct kt_device_site site = {.type = KTRACE_SITE_PUSH};
    struct kt_device_context context = {.facts.sampling = KT_SAMPLING_ALL,
                                        .sites = {.items = &site, .count = 1}};
    assert_true(kt_map_set(&context.site_by_address, PUSH_SITE, 0));
    struct kt_raw_launch raw = {
        .head = {.form = KT_FORM_CLOCK32, .warps = 1, .sites = 0x1000, .block = {32, 1, 1}},
        .warps = {(const uint8_t *)&frame, (const uint8_t *)(&frame + 1), false},
    };
    struct kt_device device = {.timer_step_ns = 32, .max_clock_khz = 1755000};
    struct kt_launch launch = {0};
    struct kt_events decoded = {0};
    struct kt_decoder *decoder = kt_decoder_new(&context, &device);
    assert_ok(kt_decoder_run(decoder, &raw, &launch, &decoded, &error));
    assert_int_equal(decoded.spans.count, KEPT_RECORDS / 2);
    assert_int_equal(launch.lost_events, 40);
    bool uncertain = decoded.spans.items[0].flags & KT_SPAN_UNCERTAIN;
    kt_array_free(&launch.problems);
    kt_events_free(&decoded);
    kt_decoder_free(decoder);
    kt_map_free(&context.site_by_address);
    return uncertain;
}

static void a_range_longer_than_the_clock_is_flagged(void **state)
{
    for (int ms = 2448; ms < 30000; ms += 7)
        assert_true(is_uncertain(ms * 1e6, 1e3));
}

static void brief_ranges_stand_however_long_the_warp_lives_on(void **state)
{
    assert_false(is_uncertain(1e5, 60e9));
}

static void a_long_range_stands_if_the_warp_ends_before_a_wrap(void **state)
{
    assert_false(is_uncertain(2e9, 2e9));
}

int main(void)
{
    return RUN_TESTS(TEST(a_range_longer_than_the_clock_is_flagged),
                     TEST(brief_ranges_stand_however_long_the_warp_lives_on),
                     TEST(a_long_range_stands_if_the_warp_ends_before_a_wrap));
}
