#include "tests/support/numbers.h"
#include "tests/support/python.h"

static void a_raw_kernel_records_and_leaves_the_cache_alone(void **state)
{
    if (!has_python_module("cupy"))
        skip_because("CuPy is absent");
    setenv("CUPY_CACHE_DIR", scratch_path("cache"), 1);
    capture("--no-jit-cache", "python3 tests/gpu/programs/jit.py cupy");
    assert_string_equal(launch_numbers(), "1 2 3");
    assert_string_equal(fault_notices(), "");
    run_ok("test ! -e $SCRATCH/cache");
}

static void the_timeline_gives_way_to_the_profiler_of_pytorch(void **state)
{
    if (!has_python_module("cupy") || !has_python_module("torch"))
        skip_because("CuPy or PyTorch is absent");
    capture("--timeline", "python3 tests/gpu/programs/jit.py profiled");
    assert_string_equal(launch_numbers(), "1 2 3");
    assert_contains(notices(), "took CUPTI");
    assert_string_equal(trace.activities.items[trace.activities.count - 1].name, "numbered");
}

int main(void)
{
    return RUN_TESTS(TEST(a_raw_kernel_records_and_leaves_the_cache_alone),
                     TEST(the_timeline_gives_way_to_the_profiler_of_pytorch));
}
