// Hopper's mbarriers, bulk tensor copies and warpgroup multiplications, one instruction a function.
#pragma once

#include <cstdint>
#include <cuda.h>

__device__ __forceinline__ uint32_t shared_address(const void *pointer)
{
    return uint32_t(__cvta_generic_to_shared(pointer));
}

struct Mbarrier {
    uint64_t state;

    __device__ __forceinline__ void init(int arrivals)
    {
        asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(shared_address(this)),
                     "r"(arrivals));
    }
    __device__ __forceinline__ void arrive()
    {
        asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(shared_address(this))
                     : "memory");
    }
    __device__ __forceinline__ void arrive_expecting(int bytes)
    {
        asm volatile(
            "mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(shared_address(this)),
            "r"(bytes)
            : "memory");
    }
    __device__ __forceinline__ void wait(int parity)
    {
        asm volatile("{ .reg .pred done;\n"
                     "AGAIN: mbarrier.try_wait.parity.shared::cta.b64 done, [%0], %1;\n"
                     "@!done bra AGAIN; }" ::"r"(shared_address(this)),
                     "r"(parity)
                     : "memory");
    }
};

__device__ __forceinline__ void copy_tile(void *to, const CUtensorMap &map, int column, int row,
                                          Mbarrier &full)
{
    asm volatile("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes "
                 "[%0], [%1, {%2, %3}], [%4];" ::"r"(shared_address(to)),
                 "l"(&map), "r"(column), "r"(row), "r"(shared_address(&full))
                 : "memory");
}

// Describes rows of 128 bytes, swizzled in groups of eight.
__device__ __forceinline__ uint64_t matrix_descriptor(const void *tile)
{
    return (shared_address(tile) & 0x3ffff) >> 4 | uint64_t(1) << 16 | uint64_t(1024 >> 4) << 32 |
           uint64_t(1) << 62;
}

#define SUMS_4(i) "+f"(sums[i]), "+f"(sums[i + 1]), "+f"(sums[i + 2]), "+f"(sums[i + 3])
#define SUMS_16(i) SUMS_4(i), SUMS_4(i + 4), SUMS_4(i + 8), SUMS_4(i + 12)
#define SUMS_64(i) SUMS_16(i), SUMS_16(i + 16), SUMS_16(i + 32), SUMS_16(i + 48)

// Starts sums = a * transpose(b) (+ sums), for 64 x 16 and 256 x 16 tiles of bf16.
__device__ __forceinline__ void multiply(float (&sums)[128], uint64_t a, uint64_t b, int accumulate)
{
    asm volatile("{ .reg .pred keep; setp.ne.s32 keep, %130, 0;\n"
                 "wgmma.mma_async.sync.aligned.m64n256k16.f32.bf16.bf16 {"
                 "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, "
                 "%16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31, "
                 "%32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47, "
                 "%48, %49, %50, %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63, "
                 "%64, %65, %66, %67, %68, %69, %70, %71, %72, %73, %74, %75, %76, %77, %78, %79, "
                 "%80, %81, %82, %83, %84, %85, %86, %87, %88, %89, %90, %91, %92, %93, %94, %95, "
                 "%96, %97, %98, %99, %100, %101, %102, %103, %104, %105, %106, %107, %108, %109, "
                 "%110, %111, "
                 "%112, %113, %114, %115, %116, %117, %118, %119, %120, %121, %122, %123, %124, "
                 "%125, %126, %127}, "
                 "%128, %129, keep, 1, 1, 0, 0; }"
                 : SUMS_64(0), SUMS_64(64)
                 : "l"(a), "l"(b), "r"(accumulate));
}

__device__ __forceinline__ void begin_multiplications()
{
    asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
}

__device__ __forceinline__ void commit_multiplications()
{
    asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}

template <int still_running> __device__ __forceinline__ void wait_for_multiplications()
{
    asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(still_running) : "memory");
}

// The compiler does not know that the sums change until the wait; this tells it.
__device__ __forceinline__ void pin(float (&sums)[128])
{
    asm volatile("" : SUMS_64(0), SUMS_64(64)::"memory");
}
