// A test program runs the scenario that its first argument names.
#pragma once

#include "kernels/examples/example.cuh"
#include <cstring>
#include <initializer_list>
#include <ktrace.cuh>

struct Scenario {
    const char *name;
    void (*run)();
};

#define SCENARIO(name)                                                                             \
    {                                                                                              \
#name, name                                                                                \
    }
#define REQUIRE(condition) check_cuda(condition ? cudaSuccess : cudaErrorAssert, #condition)

inline int run_scenario(int count, char **words, std::initializer_list<Scenario> scenarios)
{
    for (const Scenario &scenario : scenarios) {
        if (count > 1 && strcmp(words[1], scenario.name) == 0) {
            scenario.run();
            CHECK(cudaGetLastError());
            CHECK(cudaDeviceSynchronize());
            return 0;
        }
    }
    fputs("no such scenario\n", stderr);
    return 2;
}

__device__ __forceinline__ void spin_cycles(long long cycles)
{
    for (long long start = clock64(); clock64() - start < cycles;) {
    }
}

__device__ __forceinline__ unsigned long long timer_ns()
{
    unsigned long long now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    return now;
}

// A chain that no compiler can shorten.
template <int length> __device__ __forceinline__ void dependent_fmas(float &value, float factor)
{
#pragma unroll
    for (int i = 0; i < length; i++)
        asm volatile("fma.rn.f32 %0, %0, %1, %1;" : "+f"(value) : "f"(factor));
}
