#include "tests/support/builder.h"

static const char *screen_after(const char *keys)
{
    return run_ok("$KTRACE view %s --keys '%s' --dump 100x24", build_sample(), keys).out;
}

static void the_timeline_shows_warps_and_losses(void **state)
{
    const char *screen = screen_after("");
    assert_contains(screen, "b1 w1 consumer");
    assert_contains(screen, "in_flight___");
    assert_contains(screen, "lost 7 of 51 events");
    assert_contains(screen, "xxxxxxx\n");
}

static void keys_select_zoom_and_pan(void **state)
{
    assert_contains(screen_after("jj."), "tile = -5  8,000 cycles");
    assert_contains(screen_after("jjj.."), "work  4,000 cycles, at cycle 4,000 of its warp");
    assert_contains(screen_after("w"), "|1,250 ns");
    assert_contains(screen_after("w<Right>"), "|1,875 ns");
    assert_string_equal(screen_after("wwd0"), screen_after(""));
}

static void the_other_views_show_their_figures(void **state)
{
    assert_contains(screen_after("2"), "sm_90");
    assert_contains(screen_after("?"), "zoom to the selection");
}

int main(void)
{
    return RUN_TESTS(TEST(the_timeline_shows_warps_and_losses), TEST(keys_select_zoom_and_pan),
                     TEST(the_other_views_show_their_figures));
}
