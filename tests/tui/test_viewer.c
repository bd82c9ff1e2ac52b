#include "tests/support/builder.h"

static void the_timeline_shows_warps_and_losses(void **state)
{
    const char *screen = run_ok("$KTRACE view %s --keys 2 --dump 100x24", build_sample()).out;
    assert_contains(screen, "b1 w1  consumer");
    assert_contains(screen, "in_flight___");
    assert_contains(screen, "lost 7 of 51 events");
}

int main(void)
{
    return RUN_TESTS(TEST(the_timeline_shows_warps_and_losses));
}
