// Kernels whose times are known by construction.
#include "scenario.cuh"
#include <cublas_v2.h>
#include <cuda_awbarrier_primitives.h>
#include <cuda_bf16.h>

// Warp 0 is late to each barrier. The first turn only brings the code into the cache.
__global__ void late_to_barriers(int delay)
{
    KTRACE_KERNEL();
    __shared__ __mbarrier_t mbarrier;
    if (threadIdx.x == 0)
        __mbarrier_init(&mbarrier, blockDim.x);
#pragma unroll 1
    for (int turn = 0; turn < 6; turn++) {
        __syncthreads();
        if (threadIdx.x < 32)
            spin_cycles(delay);
        if (turn % 3 == 0) {
            KTRACE_SCOPE("syncthreads");
            __syncthreads();
        } else if (turn % 3 == 1) {
            KTRACE_SCOPE("named");
            asm volatile("bar.sync 1, 64;" ::: "memory");
        } else {
            KTRACE_SCOPE("mbarrier");
            for (__mbarrier_token_t token = __mbarrier_arrive(&mbarrier);
                 !__mbarrier_test_wait(&mbarrier, token);) {
            }
        }
    }
}

static void barriers()
{
    late_to_barriers<<<1, 64>>>(20000);
}

template <int length> __device__ __forceinline__ void timed_chain(float &value, float factor)
{
    KTRACE_SCOPE("chain", length);
    dependent_fmas<length>(value, factor);
    KTRACE_AWAIT(value);
}

__global__ void chains(float factor, float *out)
{
    KTRACE_KERNEL();
    float value = threadIdx.x;
#pragma unroll 1
    for (int turn = 0; turn < 3; turn++) {
        timed_chain<10>(value, factor);
        timed_chain<64>(value, factor);
        timed_chain<128>(value, factor);
        timed_chain<256>(value, factor);
    }
    out[threadIdx.x] = value;
}

static void fmas()
{
    chains<<<1, 32>>>(0.5f, poisoned<float>(32));
}

__global__ void loads(const float *in, float *out)
{
    KTRACE_KERNEL();
    float sum = 0;
#pragma unroll 1
    for (int turn = 0; turn < 8; turn++, in += 8192) {
        KTRACE_RANGE_PUSH("issued");
        float first = in[threadIdx.x];
        KTRACE_RANGE_POP();
        KTRACE_RANGE_PUSH("arrived");
        float second = in[threadIdx.x + 4096];
        KTRACE_AWAIT(second);
        KTRACE_RANGE_POP();
        sum += first + second;
    }
    out[threadIdx.x] = sum;
}

static void awaits()
{
    loads<<<1, 32>>>(poisoned<float>(8 * 8192), poisoned<float>(32));
}

// Block 0 spends the time inside a range and block 1 before one, which 32 bits cannot tell apart.
__global__ void five_seconds()
{
    KTRACE_KERNEL();
    if (blockIdx.x == 0)
        KTRACE_RANGE_PUSH("long");
    long long first = clock64();
    for (unsigned long long start = timer_ns(); timer_ns() - start < 5000000000ull;)
        __nanosleep(1000);
    long long cycles = clock64() - first;
    if (blockIdx.x == 1)
        KTRACE_RANGE_PUSH("short");
    KTRACE_RANGE_POP();
    KTRACE_MARK("cycles", cycles);
}

static void wraps()
{
    five_seconds<<<2, 32>>>();
}

// The blocks hand a flag round, with pauses in which they record nothing.
__global__ void relay(volatile int *flag, int handovers)
{
    KTRACE_KERNEL();
    for (int turn = blockIdx.x; turn < handovers; turn += gridDim.x) {
        while (*flag < turn) {
        }
        KTRACE_MARK("seen", turn);
        for (unsigned long long start = timer_ns(); timer_ns() - start < 100000;) {
        }
        KTRACE_MARK("set", turn + 1);
        *flag = turn + 1;
    }
}

// Products keep the GPU at its power limit, which makes its clock swing.
static void throttled()
{
    const int size = 8192;
    __nv_bfloat16 *a = to_device(random_values<__nv_bfloat16>(size * size, 1)),
                  *c = poisoned<__nv_bfloat16>(size * size);
    int *flag = poisoned<int>(1), highest;
    float one = 1, zero = 0;
    cudaStream_t load, beside;
    cublasHandle_t library;
    CHECK(cudaDeviceGetStreamPriorityRange(nullptr, &highest));
    CHECK(cudaStreamCreate(&load));
    CHECK(cudaStreamCreateWithPriority(&beside, 0, highest));
    REQUIRE(cublasCreate(&library) == 0 && cublasSetStream(library, load) == 0);
    for (int round = 0; round < 40; round++) {
        CHECK(cudaMemsetAsync(flag, 0, sizeof *flag, beside));
        relay<<<16, 32, 0, beside>>>(flag, 100);
        for (int i = 0; i < 20; i++)
            REQUIRE(cublasGemmEx(library, CUBLAS_OP_T, CUBLAS_OP_N, size, size, size, &one, a,
                                 CUDA_R_16BF, size, a, CUDA_R_16BF, size, &zero, c, CUDA_R_16BF,
                                 size, CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT) == 0);
        CHECK(cudaDeviceSynchronize());
    }
}

int main(int count, char **words)
{
    return run_scenario(count, words,
                        {SCENARIO(barriers), SCENARIO(fmas), SCENARIO(awaits), SCENARIO(wraps),
                         SCENARIO(throttled)});
}
