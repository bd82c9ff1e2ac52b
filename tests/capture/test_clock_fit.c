/* Synthetic clocks, whose true time at every cycle is known. */
#include "capture/spool/clock_fit.h"
#include "tests/support/support.h"

#include <math.h>

#define EPOCH INT64_C(1800000000000000000)

static struct kt_anchors anchors;

static double steady(double tick)
{
    return tick / 1.755;
}

/* Between about 1.3 and 1.9 GHz, several times in ten milliseconds. */
static double swinging(double tick)
{
    return tick * 0.65 + 60000 * sin(tick / 500000);
}

/* Returns the launch's stated error after checking that it holds at every reading. */
static struct kt_launch fit(double (*true_ns)(double), int64_t step, uint64_t ticks)
{
    struct kt_device device = {.timer_step_ns = step, .max_clock_khz = 1755000};
    struct kt_launch launch = {.start_ns = EPOCH};
    struct kt_events events = {0};
    assert_true(kt_array_resize(&events.clocks, 1) &&
                kt_array_push(&events.warps, (struct kt_warp){.end = ticks}));
    for (uint64_t tick = 0; tick <= ticks; tick += 700)
        assert_true(kt_anchors_add(
            &anchors,
            (struct kt_anchor){tick, EPOCH + (int64_t)true_ns((double)tick) / step * step, 0}));
    assert_true(kt_clock_fit(&anchors, &device, &launch, &events));
    for (uint64_t tick = 0; tick <= ticks; tick += 700)
        assert_near((double)(launch.start_ns - EPOCH) + kt_events_ns(&events, 0, tick),
                    true_ns((double)tick), launch.alignment_ns + 1);
    assert_in_range(events.knots.count, 2, 2 + ticks / 5000);
    kt_events_free(&events);
    return launch;
}

static void a_steady_clock_gives_its_rate(void **state)
{
    struct kt_launch launch = fit(steady, 32, 1400000);
    assert_near(launch.clock_khz, 1755000, 200);
    assert_int_equal(launch.interpolation_ns, 0);
}

static void a_swinging_clock_is_followed(void **state)
{
    assert_true(fit(swinging, 32, 16000000).interpolation_ns > 0);
    fit(swinging, 1024, 16000000);
}

static void a_launch_shorter_than_the_timers_step_still_takes_time(void **state)
{
    struct kt_launch launch = fit(steady, 1024, 700);
    assert_near(launch.duration_ns, steady(700), 2);
    assert_int_equal(launch.clock_khz, KT_UNKNOWN);
}

int main(void)
{
    return RUN_TESTS(TEST(a_steady_clock_gives_its_rate), TEST(a_swinging_clock_is_followed),
                     TEST(a_launch_shorter_than_the_timers_step_still_takes_time));
}
