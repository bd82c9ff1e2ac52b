#include "tests/support/numbers.h"

enum {
    MOST_NUMBERS = 400
};

const char *launch_numbers(void)
{
    unsigned counts[MOST_NUMBERS] = {0};
    const char *list = "";
    for (size_t i = 0; i < trace.launches.count; i++) {
        const struct kt_launch *launch = load_launch(i);
        assert_int_equal(launch->missing_warps, 0);
        assert_int_equal(count_spans("number"), events.warps.count);
        for (size_t span = 0; span < events.spans.count; span++)
            assert_int_equal(kt_events_payload(&events, span), kt_events_payload(&events, 0));
        counts[kt_events_payload(&events, 0) % MOST_NUMBERS]++;
    }
    for (int number = 0; number < MOST_NUMBERS; number++)
        if (counts[number])
            list = text_of(counts[number] > 1 ? "%s%s%dx%u" : "%s%s%d", list, *list ? " " : "",
                           number, counts[number]);
    return list;
}
