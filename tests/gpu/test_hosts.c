#include "tests/support/numbers.h"

static void modules_and_libraries_can_be_unloaded_and_loaded_again(void **state)
{
    capture("", "$PROGRAMS/driver_api reloads");
    assert_string_equal(launch_numbers(), "0 1 2 3 4 5");
    assert_string_equal(fault_notices(), "");
}

static void kernels_of_two_contexts_that_wait_for_each_other_finish(void **state)
{
    capture("", "$PROGRAMS/driver_api two_contexts");
    assert_string_equal(launch_numbers(), "0 1");
    assert_int_equal(trace.devices.count, 2);
}

/* The driver's cache would spare its compiler. With freed memory overwritten, a call to the
 * compiler after its exit handler cannot pass by luck. */
static void a_program_that_compiles_ptx_late_exits(void **state)
{
    capture("--timeout 30 --env CUDA_CACHE_DISABLE=1 --env MALLOC_PERTURB_=165",
            "$PROGRAMS/driver_api compiles_late");
    assert_string_equal(launch_numbers(), "0");
    assert_string_equal(fault_notices(), "");
    assert_in_range(trace.devices.items[0].probe_cycles, 5, 100);
}

static void check_release_1_ptx(const char *options)
{
    capture(options, "$PROGRAMS/driver_api tests/ptx/fixtures/release1.ptx");
    assert_string_equal(fault_notices(), "");
    assert_int_equal(trace.launches.count, 3);
    assert_in_range(trace.devices.items[0].probe_cycles, 5, 100);
    for (size_t i = 0; i < trace.launches.count; i++) {
        size_t warps = 2 * (i + 1);
        assert_int_equal(load_launch(i)->span_count, 2 * warps);
        assert_int_equal(events.warps.count, warps);
        for (size_t warp = 0; warp < warps; warp++) {
            const struct kt_span *work = need_span(warp, "work", 0);
            const struct kt_span *barrier = need_span(warp, "block_barrier #1", 0);
            assert_in_range(barrier->ticks, 1, work->ticks);
        }
    }
}

static void ptx_that_release_1_instrumented_records(void **state)
{
    check_release_1_ptx("");
    check_release_1_ptx("--auto");
}

static void forked_and_executed_children_have_a_bundle_each(void **state)
{
    capture("", "$PROGRAMS/host family");
    assert_string_equal(launch_numbers(), "0 1 2");
    assert_int_equal(trace.processes.count, 3);
    assert_string_equal(fault_notices(), "");
}

static void a_program_brackets_what_is_recorded(void **state)
{
    capture("", "$PROGRAMS/host brackets");
    const char *numbers = "";
    for (size_t i = 0; i < trace.launches.count; i++) {
        load_launch(i);
        numbers = text_of("%s[%s]", numbers, span_payload(need_span(0, "number", 0)));
    }
    assert_string_equal(numbers, "[1][2][][6]");
    assert_contains(kt_trace_file_text(&trace, "tests/gpu/programs/host.cu"), "void brackets()");
    run_ok("$BUILD/tests/gpu/programs/host brackets");
}

static void the_doctor_measures_the_timer(void **state)
{
    const char *table = run_ok("$KTRACE doctor --format tsv").out;
    capture("", "$PROGRAMS/host rank");
    assert_contains(tsv_field(table, "check", "timer", "found"),
                    kt_text_duration((double)trace.devices.items[0].timer_step_ns).text);
}

int main(int count, char **words)
{
    if (count > 1)
        cmocka_set_test_filter(words[1]);
    setenv("KTRACE_CACHE", scratch_path("cache"), true);
    return RUN_TESTS(
        TEST(modules_and_libraries_can_be_unloaded_and_loaded_again),
        TEST(kernels_of_two_contexts_that_wait_for_each_other_finish),
        TEST(a_program_that_compiles_ptx_late_exits), TEST(ptx_that_release_1_instrumented_records),
        TEST(forked_and_executed_children_have_a_bundle_each),
        TEST(a_program_brackets_what_is_recorded), TEST(the_doctor_measures_the_timer));
}
