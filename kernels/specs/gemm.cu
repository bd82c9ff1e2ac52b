// c = a * transpose(b) in f32, for ktrace tune. A block of SIDE x SIDE threads works out a tile of
// TILE_M x TILE_N, DEPTH columns at a time. The sizes must be multiples of those.
#include <ktrace.cuh>

constexpr int ROWS = TILE_M / SIDE, COLUMNS = TILE_N / SIDE, UNROLLED = UNROLL;

// Transposed, so that a warp reads neighbouring words.
template <int height> using Tile = float[DEPTH][height + 1];

template <int height>
__device__ __forceinline__ void load_tile(Tile<height> &tile, const float *from, int k)
{
#pragma unroll
    for (int i = 0; i < height * DEPTH; i += SIDE * SIDE) {
        int place = i + threadIdx.y * SIDE + threadIdx.x;
        tile[place % DEPTH][place / DEPTH] = from[place / DEPTH * k + place % DEPTH];
    }
}

__device__ __forceinline__ void synchronise()
{
    KTRACE_SCOPE("barrier");
    __syncthreads();
}

__device__ __forceinline__ void multiply_tiles(const float *a, const float *b, float *c, int n,
                                               int k)
{
    extern __shared__ float shared[];
    auto &a_tile = *(Tile<TILE_M> *)shared;
    auto &b_tile = *(Tile<TILE_N> *)(shared + DEPTH * (TILE_M + 1));
    float sums[ROWS][COLUMNS] = {};
    for (int start = 0; start < k; start += DEPTH) {
        KTRACE_RANGE_PUSH("load");
        load_tile<TILE_M>(a_tile, a + size_t(blockIdx.y) * TILE_M * k + start, k);
        load_tile<TILE_N>(b_tile, b + size_t(blockIdx.x) * TILE_N * k + start, k);
        KTRACE_RANGE_POP();
        synchronise();

        KTRACE_RANGE_PUSH("multiply");
#pragma unroll UNROLLED
        for (int step = 0; step < DEPTH; step++)
#pragma unroll
            for (int i = 0; i < ROWS; i++)
#pragma unroll
                for (int j = 0; j < COLUMNS; j++)
                    sums[i][j] +=
                        a_tile[step][threadIdx.y + i * SIDE] * b_tile[step][threadIdx.x + j * SIDE];
        KTRACE_RANGE_POP();
        synchronise();
    }

    KTRACE_SCOPE("store");
    c += (size_t(blockIdx.y) * TILE_M + threadIdx.y) * n + blockIdx.x * TILE_N + threadIdx.x;
#pragma unroll
    for (int i = 0; i < ROWS; i++)
#pragma unroll
        for (int j = 0; j < COLUMNS; j++)
            c[size_t(i) * SIDE * n + j * SIDE] = sums[i][j];
}

__global__ void gemm(const float *a, const float *b, float *c, int n, int k)
{
    KTRACE_KERNEL();
    multiply_tiles(a, b, c, n, k);
}
