#include "tests/support/numbers.h"

static const struct kt_activity *find_activity(const char *name, size_t skip)
{
    kt_array_each (activity, &trace.activities)
        if (strcmp(activity->name, name) == 0 && !skip--)
            return activity;
    fail_test("too few activities are called %s; the notices are:\n%s", name, notices());
}

static void kernels_copies_and_ranges_share_the_axis_of_the_launches(void **state)
{
    enum {
        SLACK_NS = 5000
    };
    capture("--timeline", "$PROGRAMS/host timeline");
    if (*notices())
        print_message("measured: %s", notices());
    for (size_t i = 0; i < 5; i++) {
        const struct kt_launch *launch = load_launch(i);
        const struct kt_activity *kernel = find_activity("numbered", i),
                                 *step = find_activity("step", i);
        assert_near(kernel->start_ns - launch->start_ns, 0, SLACK_NS);
        assert_near(kernel->end_ns - launch->start_ns, launch->duration_ns, SLACK_NS);
        assert_true(find_activity("bare", i)->end_ns <= kernel->start_ns);
        assert_true(step->start_ns < kernel->start_ns && step->end_ns + SLACK_NS > kernel->end_ns);
    }
    assert_int_equal(find_activity("memset", 0)->bytes, 4000);
    assert_int_equal(find_activity("memcpy HtoD", 0)->bytes, 4000);
    assert_int_equal(find_activity("memcpy DtoH", 0)->bytes, 2000);
    assert_int_equal(trace.activities.count, 18); /* none of the agent's own */
    assert_lacks(notices(), "lacks");
    assert_lacks(notices(), "cut short");
}

static void replays_of_a_graph_place_the_timeline_too(void **state)
{
    capture("--timeline", "$PROGRAMS/launches built_graphs");
    size_t of_the_program = 0;
    kt_array_each (activity, &trace.activities)
        of_the_program += activity->kind != KT_ACTIVITY_HOLD;
    assert_int_equal(of_the_program, 402);
}

static void a_device_reset_loses_no_activity(void **state)
{
    capture("--timeline", "$PROGRAMS/launches reset");
    assert_int_equal(trace.activities.count, 5);
}

static void a_tool_that_holds_cupti_keeps_it(void **state)
{
    capture("--timeline", "$PROGRAMS/host cupti_first");
    assert_string_equal(launch_numbers(), "0");
    assert_contains(notices(), "there is no timeline: another tool holds CUPTI");
    capture("--timeline", "$PROGRAMS/host cupti_later");
    assert_string_equal(launch_numbers(), "0 1");
    assert_contains(notices(), "took CUPTI");
}

int main(void)
{
    return RUN_TESTS(TEST(kernels_copies_and_ranges_share_the_axis_of_the_launches),
                     TEST(replays_of_a_graph_place_the_timeline_too),
                     TEST(a_device_reset_loses_no_activity),
                     TEST(a_tool_that_holds_cupti_keeps_it));
}
