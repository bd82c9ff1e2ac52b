#include "kernels/examples/hopper_gemm.cuh"
#include "tests/bench/overhead.h"
#include "tests/gpu/programs/scenario.cuh"

static __global__ void __launch_bounds__(1024)
    chain(float *out, long long *cycles, int turns, float factor)
{
    KTRACE_KERNEL();
    float value = threadIdx.x;
    long long start = clock64();
#pragma unroll 1
    for (int turn = 0; turn < turns; turn++) {
        KTRACE_RANGE_PUSH("range");
        dependent_fmas<32>(value, factor);
        KTRACE_RANGE_POP();
        dependent_fmas<32>(value, factor);
    }
    long long took = clock64() - start;
    out[blockIdx.x * blockDim.x + threadIdx.x] = value;
    if (threadIdx.x % 32 == 0)
        cycles[blockIdx.x * 32 + threadIdx.x / 32] = took;
}

static __global__ void elementwise(float *values)
{
    KTRACE_KERNEL();
    KTRACE_SCOPE("element");
    values[blockIdx.x * blockDim.x + threadIdx.x] += 1;
}

#ifdef KTRACE
Workloads traced_workloads()
#else
Workloads plain_workloads()
#endif
{
    return {
        launch_hopper_gemm,
        [](int blocks, int warps, int turns, float *out, long long *cycles) {
            chain<<<blocks, warps * 32>>>(out, cycles, turns, 0.5f);
        },
        [](float *values, int warps) {
            int threads = 32 * min(warps, 8);
            elementwise<<<(warps + 7) / 8, threads>>>(values);
        },
        (const void *)hopper_gemm,
        (const void *)chain,
    };
}
