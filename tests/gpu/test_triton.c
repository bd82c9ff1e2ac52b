/* Triton's kernels, with and without --auto. */
#include "tests/support/probed.h"
#include "tests/support/python.h"

static void capture_triton(const char *options, const char *what)
{
    if (!has_python_module("torch") || !has_python_module("triton"))
        skip_because("PyTorch and Triton are not installed");
    capture_unchanged(options, text_of("env PYTHONPATH=capture/python "
                                       "TRITON_CACHE_DIR=$SCRATCH/jit/triton "
                                       "TORCHINDUCTOR_CACHE_DIR=$SCRATCH/jit/inductor "
                                       "TORCHINDUCTOR_COMPILE_THREADS=1 "
                                       "python3 tests/gpu/programs/triton_kernels.py %s",
                                       what));
    assert_string_equal(run("grep -rl ktrace_control $SCRATCH/jit").out, "");
    assert_true(trace.launches.count);
}

static void triton_matmul_is_traced(void **state)
{
    static const char *const ways[] = {"auto", "ptx"};
    for (size_t way = 0; way < KT_COUNT(ways); way++) {
        capture_triton(text_of("--auto --instrument %s --kernel matmul", ways[way]), "matmul");
        assert_true(total_of("cp_async_wait triton_kernels.py:", 0).count >= 16);
    }
}

static void triton_attention_is_traced(void **state)
{
    capture_triton("--auto=loops --kernel attention", "attention");
    assert_int_equal(total_of("loop triton_kernels.py:", 0).count, 16);
}

static void triton_markers_need_no_option(void **state)
{
    capture_triton("", "marked");
    assert_int_equal(total_of("step", 0).count, 16);
    assert_int_equal(total_of("block_barrier", 0).count, 0);
    assert_string_equal(span_payload(need_span(8, "main loop", 0)), "1");
    assert_string_equal(span_payload(need_span(0, "summed \"$1\" {µ}", 0)), "-2.5");
}

static void triton_under_torch_compile_is_traced(void **state)
{
    capture_triton("--auto --kernel triton_", "model");
    assert_contains(trace.kernels.items[trace.launches.items[0].kernel].name, "triton_");
}

int main(void)
{
    setenv("KTRACE_CACHE", scratch_path("cache"), true);
    return RUN_TESTS(TEST(triton_matmul_is_traced), TEST(triton_attention_is_traced),
                     TEST(triton_markers_need_no_option),
                     TEST(triton_under_torch_compile_is_traced));
}
