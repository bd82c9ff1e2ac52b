// The smallest use of ktrace: how long does each warp wait for its load?
#include <cstdio>
#include <ktrace.cuh>

__global__ void twice(float *values)
{
    KTRACE_KERNEL();
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    KTRACE_RANGE_PUSH("load");
    float value = values[i];
    KTRACE_AWAIT(value);
    KTRACE_RANGE_POP();
    values[i] = 2 * value;
}

int main()
{
    const int count = 64 * 256;
    static float host[count];
    float *values;
    for (int i = 0; i < count; i++)
        host[i] = i;
    cudaMalloc(&values, sizeof host);
    cudaMemcpy(values, host, sizeof host, cudaMemcpyHostToDevice);
    twice<<<count / 256, 256>>>(values);
    cudaError_t status = cudaMemcpy(host, values, sizeof host, cudaMemcpyDeviceToHost);
    int wrong = 0;
    for (int i = 0; i < count; i++)
        wrong += host[i] != 2.0f * i;
    printf("first: %s\n", status ? cudaGetErrorString(status) : wrong ? "WRONG" : "correct");
    return status || wrong;
}
