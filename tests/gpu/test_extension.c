#include "tests/support/numbers.h"
#include "tests/support/python.h"

static void a_pytorch_extension_records_also_under_its_profiler(void **state)
{
    if (!has_python_module("torch") || run("command -v ninja").status)
        skip_because("PyTorch or ninja is absent");
    capture("--no-jit-cache", "python3 tests/gpu/programs/jit.py extension");
    assert_string_equal(launch_numbers(), "1 2 3");
    assert_string_equal(fault_notices(), "");
}

int main(void)
{
    return RUN_TESTS(TEST(a_pytorch_extension_records_also_under_its_profiler));
}
