/* Moving a window of counters onto the timeline. All times here are made up. */
#include "capture/launcher/counter_alignment.h"
#include "tests/support/builder.h"

enum {
    US = 1000,
    SAMPLE_NS = 4 * US,
    WINDOW_START_NS = 10000 * US
};

static struct kt_counter_sample samples[500];

/* `start_us` counts from the window's start. */
static void add_run(int64_t start_us, int64_t length_us)
{
    int64_t start_ns = WINDOW_START_NS + start_us * US;
    build_run("kernel", KT_TRACED_VENDOR, start_ns, start_ns + length_us * US);
}

/* Samples the runs so far, on a clock that is ahead. */
static void sample_runs(int64_t ahead_ns)
{
    for (size_t i = 0; i < KT_COUNT(samples); i++) {
        int64_t start_ns = WINDOW_START_NS + (int64_t)i * SAMPLE_NS;
        samples[i] = (struct kt_counter_sample){.start_ns = start_ns + ahead_ns,
                                                .end_ns = start_ns + ahead_ns + SAMPLE_NS};
        kt_array_each (run, &trace.activities)
            if (run->start_ns < start_ns + SAMPLE_NS && run->end_ns > start_ns)
                samples[i].percent[KT_METRIC_SM_ACTIVE] = 100;
    }
}

static int64_t align(void)
{
    struct kt_gpu_work work = {0};
    assert_true(kt_gpu_work_list(&work, &trace, trace.devices.items->ordinal));
    int64_t error_ns = kt_counters_align(samples, KT_COUNT(samples), &work);
    kt_gpu_work_free(&work);
    return error_ns;
}

static void a_window_is_moved_to_within_its_stated_error(void **state)
{
    static const int64_t offsets_ns[] = {0, 70123, 1400000, -2500000};
    for (size_t i = 0; i < KT_COUNT(offsets_ns); i++) {
        build_trace();
        add_run(101, 190);
        add_run(350, 9);
        add_run(702, 611);
        sample_runs(offsets_ns[i]);
        int64_t error_ns = align();
        assert_in_range(error_ns, 1, 2 * SAMPLE_NS);
        assert_near(samples->start_ns, WINDOW_START_NS, error_ns);
    }
}

static void a_window_that_fits_twice_gets_an_error_that_covers_both(void **state)
{
    build_trace();
    add_run(100, 200);
    sample_runs(0);
    add_run(2600, 200);
    int64_t error_ns = align();
    assert_near(samples->start_ns, WINDOW_START_NS, error_ns);
    assert_near(samples->start_ns, WINDOW_START_NS + 2500 * US, error_ns);
}

static void a_memset_may_use_the_sms_or_not(void **state)
{
    struct kt_activity memset = {.kind = KT_ACTIVITY_MEMSET,
                                 .name = "memset",
                                 .start_ns = WINDOW_START_NS + 400 * US,
                                 .end_ns = WINDOW_START_NS + 900 * US};
    for (int uses_sms = 0; uses_sms < 2; uses_sms++) {
        build_trace();
        add_run(100, 200);
        sample_runs(0);
        assert_true(kt_trace_add_activity(&trace, memset));
        if (uses_sms)
            sample_runs(0);
        assert_in_range(align(), 1, 2 * SAMPLE_NS);
    }
}

static void another_processs_work_fits_nowhere(void **state)
{
    build_trace();
    add_run(100, 1500);
    sample_runs(0);
    build_trace();
    add_run(100, 200);
    assert_int_equal(align(), KT_UNKNOWN);
    assert_int_equal(samples->start_ns, WINDOW_START_NS);
}

int main(void)
{
    return RUN_TESTS(TEST(a_window_is_moved_to_within_its_stated_error),
                     TEST(a_window_that_fits_twice_gets_an_error_that_covers_both),
                     TEST(a_memset_may_use_the_sms_or_not),
                     TEST(another_processs_work_fits_nowhere));
}
