#include "analyze/code/occupancy.h"
#include "formats/ptxas/log.h"
#include "tests/support/inspect.h"

static const char *survey;

static void capture_once(void)
{
    if (!survey)
        survey = capture("", "$PROGRAMS/resources").out;
    assert_int_equal(trace.kernels.count, 7);
}

static const struct kt_kernel *need_kernel(const char *symbol)
{
    kt_array_each (kernel, &trace.kernels)
        if (strcmp(kernel->symbol, symbol) == 0)
            return kernel;
    fail_test("the capture has no kernel %s", symbol);
}

static void a_capture_has_the_table_of_ptxas(void **state)
{
    capture_once();
    const char *log = run_ok("cat $BUILD/tests/gpu/programs/resources.ptxas.log").out;
    kt_functions built = {0};
    assert_ok(kt_ptxas_log_read((const uint8_t *)log, strlen(log), &built, &error));
    kt_array_each (kernel, &trace.kernels) {
        const struct kt_function *function = kt_functions_find(&built, kernel->symbol);
        assert_non_null(function);
        const struct kt_resources *said = &function->resources, *kept = &kernel->resources;
        assert_string_equal(kernel->arch, function->arch.text);
        assert_int_equal(kept->registers, said->registers);
        assert_int_equal(kept->barriers, said->barriers);
        assert_int_equal(kept->static_shared, KT_MAX(said->static_shared, 0));
        assert_int_equal(kept->stack, said->stack);
        assert_int_equal(kept->spill_stores, said->spill_stores);
        assert_int_equal(kept->spill_loads, said->spill_loads);
        assert_non_null(kt_trace_module(&trace, kernel->module));
    }
    assert_true(need_kernel("_Z7spillerPfi")->resources.spill_stores > 0);
    kt_functions_free(&built);
}

static void occupancy_is_that_of_the_driver(void **state)
{
    capture_once();
    size_t compared = 0, wrong = 0;
    uint32_t sm = (uint32_t)trace.devices.items[0].compute_capability;
    for (const char *line = survey; *line; line = strchr(line, '\n') + 1, compared++) {
        char *at = strchr(line, ' ');
        const struct kt_kernel *kernel = need_kernel(text_of("%.*s", (int)(at - line), line));
        long threads = strtol(at, &at, 10), shared = strtol(at, &at, 10),
             blocks = strtol(at, &at, 10);
        struct kt_occupancy ours = kt_occupancy_of(&kernel->resources, sm, threads, shared);
        if (ours.blocks != blocks && wrong++ < 20)
            print_error("%.*s, but ktrace says %lld (%s)\n", (int)(at - line), line,
                        (long long)ours.blocks, kt_occupancy_limits(&ours).text);
        kt_array_each (launch, &trace.launches)
            if (&trace.kernels.items[launch->kernel] == kernel && threads == 128 && shared == 20000)
                wrong += kt_launch_occupancy(&trace, launch).blocks != blocks;
    }
    assert_int_equal(compared, 7 * 12 * 7);
    assert_int_equal(wrong, 0);
}

int main(void)
{
    return RUN_TESTS(TEST(a_capture_has_the_table_of_ptxas), TEST(occupancy_is_that_of_the_driver));
}
