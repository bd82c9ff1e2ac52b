// The kernels of the overhead benchmark. They are compiled twice, so that one process can take
// turns between the build with annotations and the build without.
#pragma once

#include <cuda_bf16.h>

struct Workloads {
    void (*gemm)(const __nv_bfloat16 *a, const __nv_bfloat16 *b, __nv_bfloat16 *c, int size);
    // Leaves in `cycles` how long each warp's loop took.
    void (*chain)(int blocks, int warps, int turns, float *out, long long *cycles);
    void (*elementwise)(float *values, int warps);
    const void *gemm_kernel, *chain_kernel;
};

Workloads plain_workloads(), traced_workloads();
