// Kernels without annotations, in which warp 0 keeps the others waiting for DELAY cycles.
#include "digest.cuh"
#include "kernels/examples/example.cuh"
#include <cooperative_groups.h>
#include <cuda/barrier>

constexpr int DELAY = 50000, THREADS = 1024, LIVE_VALUES = 54;

__constant__ float factor;
__device__ int launches;

__device__ __forceinline__ void delay_first_warp()
{
    if (threadIdx.x < 32 && blockIdx.x == 0)
        for (long long start = clock64(); clock64() - start < DELAY;)
            ;
}

__global__ void block_wait(float *out)
{
    delay_first_warp();
    __syncthreads();
    out[threadIdx.x] = factor * threadIdx.x;
}

__global__ void named_wait(float *out)
{
    delay_first_warp();
    asm volatile(
        "{ .reg .pred part; setp.lt.u32 part, %0, 64; @part bar.sync 1, 64; }" ::"r"(threadIdx.x));
    out[threadIdx.x] += 1;
}

__global__ void spin_wait(float *out)
{
#pragma nv_diag_suppress static_var_with_dynamic_init
    __shared__ cuda::barrier<cuda::thread_scope_block> barrier;
    if (threadIdx.x == 0)
        init(&barrier, blockDim.x);
    __syncthreads();
    delay_first_warp();
    barrier.arrive_and_wait();
    out[threadIdx.x] += 2;
}

#if __CUDA_ARCH__ >= 900
__cluster_dims__(2)
#endif
    __global__ void cluster_wait()
{
    delay_first_warp();
#if __CUDA_ARCH__ >= 900
    cooperative_groups::this_cluster().sync();
#endif
}

__global__ void turns(float *out, int count)
{
    if (threadIdx.x >= 40)
        return;
#pragma unroll 1
    for (int turn = 0; turn < count; turn++) {
#pragma unroll 1
        for (int step = 0; step < turn; step++)
            out[threadIdx.x] += factor;
        __syncthreads();
    }
    if (threadIdx.x == 0)
        out[0] += ++launches;
}

// It has no launch bounds, and little room under the 64 registers that a full block may use.
__global__ void crowded(float *out, int count)
{
    float values[LIVE_VALUES];
#pragma unroll
    for (int i = 0; i < LIVE_VALUES; i++)
        values[i] = out[threadIdx.x] + i;
#pragma unroll 1
    for (int turn = 0; turn < count; turn++) {
        __syncthreads();
#pragma unroll
        for (int i = 0; i < LIVE_VALUES; i++)
            values[i] = values[i] * factor + values[(i + 1) % LIVE_VALUES];
    }
#pragma unroll
    for (int i = 1; i < LIVE_VALUES; i++)
        values[0] += values[i];
    out[threadIdx.x] = values[0];
}

int main()
{
    float *out = to_device(random_values<float>(THREADS, 1)), value = 0.3f;
    CHECK(cudaMemcpyToSymbol(factor, &value, sizeof value));
    block_wait<<<1, 128>>>(out);
    named_wait<<<1, 128>>>(out);
    spin_wait<<<1, 128>>>(out);
    cluster_wait<<<2, 128>>>();
    turns<<<1, 128>>>(out, 5);
    crowded<<<1, THREADS>>>(out, 3);
    to_host(out, THREADS);
    int counted = 0;
    CHECK(cudaMemcpyFromSymbol(&counted, launches, sizeof counted));
    return report("unannotated", counted == 1);
}
