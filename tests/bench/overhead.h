// The kernels of the overhead benchmark. They are compiled once for each build, so that one process
// can take turns between a build with annotations and the build without.
#pragma once

#include <cuda_bf16.h>

constexpr int HEAVY_SIDE = 8, HEAVY_FLOATS = 32 * HEAVY_SIDE * HEAVY_SIDE;

struct Workloads {
    void (*gemm)(const __nv_bfloat16 *a, const __nv_bfloat16 *b, __nv_bfloat16 *c, int size);
    // Leaves in `cycles` how long each warp's loop took.
    void (*chain)(int blocks, int warps, int turns, float *out, long long *cycles);
    void (*elementwise)(float *values, int warps);
    // One warp, which takes HEAVY_FLOATS of `values`.
    void (*heavy)(float *values);
    const void *gemm_kernel, *chain_kernel, *heavy_kernel;
};

Workloads plain_workloads(), traced_workloads();
