// Launches kernels of varied appetite, and prints what the driver's calculator says of each:
// lines of symbol, threads, dynamic shared memory and blocks on an SM.
#include "tests/gpu/programs/scenario.cuh"

template <int count> __device__ __forceinline__ float churn(const float *in, int rounds)
{
    float held[count], sum = 0;
#pragma unroll
    for (int i = 0; i < count; i++)
        held[i] = in[i * 32 + threadIdx.x];
#pragma unroll 1
    for (int round = 0; round < rounds; round++)
#pragma unroll
        for (int i = 0; i < count; i++)
            held[i] = held[i] * held[(i + 7) % count] + round;
#pragma unroll
    for (int i = 0; i < count; i++)
        sum += held[i];
    return sum;
}

template <int count> __global__ void hungry(float *data, int rounds)
{
    KTRACE_KERNEL();
    KTRACE_SCOPE("churn");
    data[threadIdx.x] = churn<count>(data, rounds);
}

__global__ void __launch_bounds__(1024, 2) spiller(float *data, int rounds)
{
    KTRACE_KERNEL();
    KTRACE_SCOPE("churn");
    data[threadIdx.x] = churn<40>(data, rounds);
}

template <int size, int barrier> __global__ void staged(float *data, int at)
{
    KTRACE_KERNEL();
    __shared__ float tile[size];
    tile[threadIdx.x] = data[threadIdx.x];
    asm volatile("bar.sync %0;" ::"n"(barrier));
    KTRACE_MARK("staged");
    data[threadIdx.x] = tile[at];
}

static void survey(void (*kernel)(float *, int), float *data)
{
    const char *symbol;
    int most_shared;
    cudaFuncAttributes attributes;
    CHECK(cudaFuncGetName(&symbol, kernel));
    CHECK(cudaFuncGetAttributes(&attributes, kernel));
    CHECK(cudaDeviceGetAttribute(&most_shared, cudaDevAttrMaxSharedMemoryPerBlockOptin, 0));
    most_shared -= int(attributes.sharedSizeBytes);
    CHECK(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, most_shared));
    for (int threads : {1, 32, 48, 64, 96, 128, 160, 256, 384, 512, 640, 1024}) {
        for (int shared : {0, 1, 6272, 6273, 20000, 45000, most_shared}) {
            int blocks;
            CHECK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, kernel, threads, shared));
            printf("%s %d %d %d\n", symbol, threads, shared, blocks);
        }
    }
    kernel<<<2, 128, 20000>>>(data, 1);
    CHECK(cudaDeviceSynchronize());
}

int main()
{
    float *data = to_device(random_values<float>(8192, 1));
    for (auto kernel : {hungry<8>, hungry<50>, hungry<110>, spiller, staged<1000, 0>,
                        staged<256, 4>, staged<9000, 15>})
        survey(kernel, data);
}
