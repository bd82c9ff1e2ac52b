/* Edges of real captures of tests/gpu/programs/dsl/handoff.py. scripts/record makes them. */
#include "tests/support/support.h"

enum {
    TURNS = 8 * 16, /* of the recorded blocks */
    CONSUMERS = 3
};

static void each_wait_is_released_by_the_other_role(void **state)
{
    static const struct {
        const char *language, *wait_for_full, *signal_of_full, *wait_for_empty, *signal_of_empty;
    } cases[] = {
        {"tilelang", ".py:35", ".py:31", ".py:32", ".py:38"},
        {"tirx", ".cu:141", ".cu:135", ".cu:137", ".cu:145"},
        {"cute", ".py:34", ".py:30", ".py:31", ".py:37"},
    };
    const char *full = text_of("%d", CONSUMERS * TURNS), *empty = text_of("%d", TURNS);
    for (size_t i = 0; i < KT_COUNT(cases); i++) {
        const char *edges =
            run_ok("$KTRACE stats tests/analyze/sync/fixtures/handoff-%s.ktrace -r edges -f tsv",
                   cases[i].language)
                .out;
        assert_contains(tsv_field(edges, "count", full, "name"), cases[i].wait_for_full);
        assert_contains(tsv_field(edges, "count", full, "released_by"), cases[i].signal_of_full);
        assert_contains(tsv_field(edges, "count", empty, "name"), cases[i].wait_for_empty);
        assert_contains(tsv_field(edges, "count", empty, "released_by"), cases[i].signal_of_empty);
    }
}

int main(void)
{
    return RUN_TESTS(TEST(each_wait_is_released_by_the_other_role));
}
