// Kernels whose time or output is known, for tests/gpu/test_harness.c.
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>

__global__ void lasting(float *, int ns)
{
    unsigned long long start, now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(start));
    do
        asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    while (now - start < ns);
}

// Each load waits for the one before, so the time tells where the data was.
__global__ void chase(float *data, int count)
{
    int at = 0;
    while (at < count)
        at += 1024 + int(__ldcg(data + at));
    if (at < 0)
        *data = 0;
}

template <class From, class To> __global__ void convert(const From *from, To *to)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    to[i] = To(float(from[i]));
}

__global__ void cluster_size(int *size, int skipped)
{
    if (blockIdx.x != skipped)
        asm("mov.u32 %0, %%cluster_nctarank;" : "=r"(size[blockIdx.x]));
}

__global__ void fill(int *size, int value)
{
    size[blockIdx.x] = value;
}
