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

// Sums outer products in registers, as a GEMM without tensor cores does. Nothing bounds its
// registers, so those of the probes come on top.
static __global__ void heavy(float *values, int turns)
{
    KTRACE_KERNEL();
    float sums[HEAVY_SIDE * HEAVY_SIDE] = {};
#pragma unroll 1
    for (int turn = 0; turn < turns; turn++) {
        float factors[2 * HEAVY_SIDE];
        KTRACE_RANGE_PUSH("load");
#pragma unroll
        for (int i = 0; i < 2 * HEAVY_SIDE; i++)
            factors[i] = values[(turn + i) * 32 + threadIdx.x];
        KTRACE_RANGE_POP();

        KTRACE_SCOPE("multiply");
#pragma unroll
        for (int i = 0; i < HEAVY_SIDE * HEAVY_SIDE; i++)
            sums[i] += factors[i / HEAVY_SIDE] * factors[HEAVY_SIDE + i % HEAVY_SIDE];
    }
#pragma unroll
    for (int i = 0; i < HEAVY_SIDE * HEAVY_SIDE; i++)
        values[i * 32 + threadIdx.x] = sums[i];
}

#if defined(KTRACE) || defined(KTRACE_MARKERS)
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
        [](float *values) { heavy<<<1, 32>>>(values, HEAVY_SIDE); },
        (const void *)hopper_gemm,
        (const void *)chain,
        (const void *)heavy,
    };
}
