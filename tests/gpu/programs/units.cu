// A program of two translation units, both made of this file; the second with -DSECOND_UNIT.
#include "scenario.cuh"

__device__ __forceinline__ void shared_helper()
{
    KTRACE_SCOPE("helper");
}

static __global__ void same_name()
{
    KTRACE_KERNEL();
    shared_helper();
}

template <int marks> __global__ void templated()
{
    KTRACE_KERNEL();
    for (int i = 0; i < marks; i++)
        KTRACE_MARK("mark");
}

void launch_second_unit();

#ifdef SECOND_UNIT

namespace
{
__global__ void anonymous()
{
    KTRACE_KERNEL();
    shared_helper();
}
} // namespace

void launch_second_unit()
{
    same_name<<<1, 32>>>();
    templated<3><<<1, 32>>>();
    anonymous<<<1, 32>>>();
}

#else

__device__ __forceinline__ void body()
{
    KTRACE_KERNEL();
    shared_helper();
}

__global__ void prologue_elsewhere()
{
    body();
}

static void all()
{
    same_name<<<1, 32>>>();
    templated<2><<<1, 32>>>();
    launch_second_unit();
    prologue_elsewhere<<<1, 32>>>();
}

int main(int count, char **words)
{
    return run_scenario(count, words, {SCENARIO(all)});
}

#endif
