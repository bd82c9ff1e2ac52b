// c = a * transpose(b) in bf16, warp-specialised: in each block one warp copies tiles into a ring
// of stages, and two warpgroups multiply them. Blocks stay resident and take tile after tile.
#pragma once

#include "example.cuh"
#include "hopper.cuh"
#include <cuda_bf16.h>
#include <ktrace.cuh>

using bf16 = __nv_bfloat16;

constexpr int TILE_M = 128, TILE_N = 256, TILE_K = 64, STAGES = 4, CONSUMERS = 2;
constexpr int THREADS = 128 * (1 + CONSUMERS), TILES_DOWN = 16;

struct Stage {
    bf16 a[TILE_M][TILE_K], b[TILE_N][TILE_K];
};

struct Pipeline {
    Stage stages[STAGES];
    Mbarrier full[STAGES], empty[STAGES];
};

// Tiles are taken in bands, so that those in work at one time share their inputs in L2.
__device__ __forceinline__ int2 tile_origin(int tile, int size)
{
    int band = tile / (TILES_DOWN * size / TILE_N), place = tile % (TILES_DOWN * size / TILE_N);
    return {place / TILES_DOWN * TILE_N, (band * TILES_DOWN + place % TILES_DOWN) * TILE_M};
}

__device__ __forceinline__ void produce(Pipeline &pipeline, const CUtensorMap &a,
                                        const CUtensorMap &b, int size)
{
    KTRACE_ROLE("producer");
    unsigned turn = 0;
    for (int tile = blockIdx.x; tile < size / TILE_M * (size / TILE_N); tile += gridDim.x) {
        int2 origin = tile_origin(tile, size);
#pragma unroll 1
        for (int k = 0; k < size; k += TILE_K, turn++) {
            unsigned stage = turn % STAGES;
            KTRACE_RANGE_PUSH("wait_empty");
            pipeline.empty[stage].wait((turn / STAGES & 1) ^ 1);
            KTRACE_RANGE_POP();

            KTRACE_SCOPE("issue_copy");
            pipeline.full[stage].arrive_expecting(sizeof(Stage));
            copy_tile(pipeline.stages[stage].a, a, k, origin.y, pipeline.full[stage]);
            copy_tile(pipeline.stages[stage].b, b, k, origin.x, pipeline.full[stage]);
        }
    }
}

__device__ __forceinline__ void store_sums(const float (&sums)[128], bf16 *c, int size)
{
    KTRACE_SCOPE("store");
    int lane = threadIdx.x % 32;
    c += (threadIdx.x / 32 % 4 * 16 + lane / 4) * size + lane % 4 * 2;
#pragma unroll
    for (int i = 0; i < 128; i += 2)
        *(__nv_bfloat162 *)(c + i / 2 % 2 * 8 * size + i / 4 * 8) =
            __floats2bfloat162_rn(sums[i], sums[i + 1]);
}

__device__ __forceinline__ void consume(Pipeline &pipeline, bf16 *c, int size)
{
    KTRACE_ROLE("consumer");
    // The shuffle shows the compiler that this is the same in every lane.
    int first_row = __shfl_sync(~0u, (threadIdx.x / 128 - 1) * 64, 0);
    bool speaks_for_warp = threadIdx.x % 32 == 0;
    float sums[128];
    unsigned turn = 0;
    for (int tile = blockIdx.x; tile < size / TILE_M * (size / TILE_N); tile += gridDim.x) {
        KTRACE_SCOPE("tile", tile);
#pragma unroll 1
        for (int k = 0; k < size; k += TILE_K, turn++) {
            Stage &stage = pipeline.stages[turn % STAGES];
            KTRACE_RANGE_PUSH("wait_full");
            pipeline.full[turn % STAGES].wait(turn / STAGES & 1);
            KTRACE_RANGE_POP();

            KTRACE_SCOPE("mma");
            uint64_t a = matrix_descriptor(stage.a[first_row]), b = matrix_descriptor(stage.b);
            begin_multiplications();
#pragma unroll
            for (int step = 0; step < TILE_K / 16; step++)
                multiply(sums, a + 2 * step, b + 2 * step, k + step);
            commit_multiplications();
            wait_for_multiplications<1>();
            if (k && speaks_for_warp)
                pipeline.empty[(turn - 1) % STAGES].arrive();
        }
        wait_for_multiplications<0>();
        pin(sums);
        if (speaks_for_warp)
            pipeline.empty[(turn - 1) % STAGES].arrive();
        KTRACE_MARK("summed");
        int2 origin = tile_origin(tile, size);
        store_sums(sums, c + size_t(origin.y + first_row) * size + origin.x, size);
    }
}

static __global__ void __launch_bounds__(THREADS, 1)
    hopper_gemm(const __grid_constant__ CUtensorMap a, const __grid_constant__ CUtensorMap b,
                bf16 *c, int size)
{
    KTRACE_KERNEL();
    extern __shared__ __align__(1024) char shared[];
    // The shuffle keeps the address in a register. Without it, each turn works the address out
    // again, and inside the ranges of its waits.
    Pipeline &pipeline =
        *(Pipeline *)__cvta_shared_to_generic(__shfl_sync(~0u, shared_address(shared), 0));
    if (threadIdx.x < STAGES) {
        pipeline.full[threadIdx.x].init(1);
        pipeline.empty[threadIdx.x].init(4 * CONSUMERS);
        asm volatile("fence.proxy.async;" ::: "memory");
    }
    __syncthreads();
    if (threadIdx.x < 128) {
        asm volatile("setmaxnreg.dec.sync.aligned.u32 40;");
        if (threadIdx.x == 0)
            produce(pipeline, a, b, size);
    } else {
        asm volatile("setmaxnreg.inc.sync.aligned.u32 232;");
        consume(pipeline, c, size);
    }
}

inline CUtensorMap tile_map(const bf16 *matrix, int size, unsigned tile_rows)
{
    decltype(cuTensorMapEncodeTiled) *encode;
    CHECK(cudaGetDriverEntryPointByVersion("cuTensorMapEncodeTiled", (void **)&encode, 12000,
                                           cudaEnableDefault));
    CUtensorMap map;
    cuuint64_t sizes[] = {cuuint64_t(size), cuuint64_t(size)}, row_bytes[] = {size * sizeof(bf16)};
    cuuint32_t box[] = {TILE_K, tile_rows}, steps[] = {1, 1};
    CUresult status =
        encode(&map, CU_TENSOR_MAP_DATA_TYPE_BFLOAT16, 2, (void *)matrix, sizes, row_bytes, box,
               steps, CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_128B,
               CU_TENSOR_MAP_L2_PROMOTION_L2_128B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
    check_cuda(cudaError_t(status), "cuTensorMapEncodeTiled");
    return map;
}

// `size` must be a multiple of 2,048.
static void launch_hopper_gemm(const bf16 *a, const bf16 *b, bf16 *c, int size)
{
    int sm_count;
    CHECK(cudaDeviceGetAttribute(&sm_count, cudaDevAttrMultiProcessorCount, 0));
    CHECK(cudaFuncSetAttribute(hopper_gemm, cudaFuncAttributeMaxDynamicSharedMemorySize,
                               sizeof(Pipeline)));
    hopper_gemm<<<sm_count, THREADS, sizeof(Pipeline)>>>(tile_map(a, size, TILE_M),
                                                         tile_map(b, size, TILE_N), c, size);
}
