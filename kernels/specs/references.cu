// The plainest way to each example's result: one thread for each element.
#include <cuda_bf16.h>

// c = a * transpose(b), with as many rows and columns as the grid has threads.
template <class T> __global__ void plain_gemm(const T *a, const T *b, T *c, int k)
{
    size_t row = blockIdx.y * blockDim.y + threadIdx.y,
           column = blockIdx.x * blockDim.x + threadIdx.x;
    float sum = 0;
    for (int i = 0; i < k; i++)
        sum += float(a[row * k + i]) * float(b[column * k + i]);
    c[row * gridDim.x * blockDim.x + column] = T(sum);
}

__global__ void plain_sums(const float *table, float *sums, int length)
{
    double sum = 0;
    for (int i = 0; i < length; i++)
        sum += table[blockIdx.x * length + i];
    sums[blockIdx.x] = float(sum);
}

__global__ void plain_twice(float *values)
{
    values[blockIdx.x] += values[blockIdx.x];
}

__device__ unsigned stirred(unsigned value, int rounds)
{
    while (rounds--) {
        value = value * 1664525u + 1013904223u;
        value ^= value >> 15;
    }
    return value;
}

__global__ void plain_stir(unsigned *out, int rounds)
{
    unsigned item = blockIdx.x * blockDim.x + threadIdx.x;
    out[item] = stirred(item, rounds);
}

__global__ void plain_salted_stir(unsigned *out, unsigned seed)
{
    unsigned item = blockIdx.x * blockDim.x + threadIdx.x;
    out[item] = stirred(stirred(item, 2000) + stirred(seed, 4000), 2000);
}
