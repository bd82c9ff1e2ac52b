"""Annotated kernels that are compiled as the program runs: jit.py cupy|extension|profiled"""

import os
import sys

INCLUDE = os.path.abspath("capture/include")
KERNEL = """
#include <ktrace.cuh>
extern "C" __global__ void numbered(float *values, int number)
{
    KTRACE_KERNEL();
    KTRACE_MARK("number", number);
    values[threadIdx.x] += number;
}
"""
LAUNCHER = "void launch(float *values, int number) { numbered<<<1, 64>>>(values, number); }"
BINDING = """
#include <ATen/core/Tensor.h>
#include <torch/library.h>
void launch(float *values, int number);
static void add(const at::Tensor &values, int64_t number)
{
    launch(static_cast<float *>(values.data_ptr()), number);
}
TORCH_LIBRARY(annotated, library) { library.def("add", add); }
"""


def cupy_adder():
    import cupy

    kernel = cupy.RawKernel(KERNEL, "numbered", ("-DKTRACE", "--std=c++17", "-I" + INCLUDE))
    values = cupy.zeros(64, cupy.float32)
    return values, lambda number: kernel((1,), (64,), (values, cupy.int32(number)))


def extension_adder():
    import torch
    from torch.utils.cpp_extension import load_inline

    load_inline("annotated", BINDING, KERNEL + LAUNCHER, extra_cuda_cflags=["-DKTRACE"],
                extra_include_paths=[INCLUDE], is_python_module=False, no_implicit_headers=True)
    values = torch.zeros(64, device="cuda")
    return values, lambda number: torch.ops.annotated.add(values, number)


def add_under_profiler(add, number):
    import torch

    torch.cuda.synchronize()
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        add(number)
        torch.cuda.synchronize()
    assert any("numbered" in event.name for event in profile.events()), profile.events()


def main(scenario):
    if scenario != "cupy":
        import torch  # noqa: F401 (before CUDA starts, as programs do)
    values, add = extension_adder() if scenario == "extension" else cupy_adder()
    add(1)
    if scenario == "cupy":
        add(2)
    else:
        add_under_profiler(add, 2)
    add(3)
    assert values.tolist() == [6] * 64


main(sys.argv[1])
