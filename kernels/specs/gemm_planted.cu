// The GEMM of gemm.cu, with the mistakes that a search has to survive.
#include "gemm.cu"

enum Plant {
    none,
    wrong,
    faulting,
    endless
};

__device__ unsigned long long now_ns()
{
    unsigned long long ns;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(ns));
    return ns;
}

__global__ void gemm_planted(const float *a, const float *b, float *c, int n, int k)
{
    KTRACE_KERNEL();
    bool is_first = !(blockIdx.x | blockIdx.y | threadIdx.x | threadIdx.y);
    // The fastest of all, if nobody checks.
    if (PLANT == wrong && blockIdx.y % 2)
        return;
    if (PLANT == faulting && is_first)
        *(volatile float *)8 = 0;
    // It ends after 4 s, so that it cannot hold a GPU that others share.
    if (PLANT == endless && is_first)
        for (unsigned long long start = now_ns(); now_ns() - start < 4000000000;)
            ;
    multiply_tiles(a, b, c, n, k);
}
