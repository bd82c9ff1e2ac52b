// c = a * transpose(b) through tiles in shared memory, for any architecture.   tiled_gemm
// [LAUNCHES]
#include "example.cuh"
#include <ktrace.cuh>

constexpr int SIZE = 1024, TILE = 64, DEPTH = 32, SIDE = 16, PER_THREAD = TILE / SIDE;

using Tile = float[TILE][DEPTH + 1];

__device__ __forceinline__ void load_tile(Tile &tile, const float *from)
{
    for (int i = threadIdx.y * SIDE + threadIdx.x; i < TILE * DEPTH; i += SIDE * SIDE)
        tile[i / DEPTH][i % DEPTH] = from[i / DEPTH * SIZE + i % DEPTH];
}

__device__ __forceinline__ void synchronise()
{
    KTRACE_SCOPE("barrier");
    __syncthreads();
}

__global__ void tiled_gemm(const float *a, const float *b, float *c)
{
    KTRACE_KERNEL();
    __shared__ Tile a_tile, b_tile;
    float sums[PER_THREAD][PER_THREAD] = {};
    for (int k = 0; k < SIZE; k += DEPTH) {
        KTRACE_RANGE_PUSH("load", k);
        load_tile(a_tile, a + blockIdx.y * TILE * SIZE + k);
        load_tile(b_tile, b + blockIdx.x * TILE * SIZE + k);
        KTRACE_RANGE_POP();
        synchronise();

        KTRACE_RANGE_PUSH("multiply");
        for (int step = 0; step < DEPTH; step++)
            for (int i = 0; i < PER_THREAD; i++)
                for (int j = 0; j < PER_THREAD; j++)
                    sums[i][j] +=
                        a_tile[threadIdx.y + i * SIDE][step] * b_tile[threadIdx.x + j * SIDE][step];
        KTRACE_RANGE_POP();
        synchronise();
    }

    KTRACE_MARK("summed");
    KTRACE_SCOPE("store");
    c += (blockIdx.y * TILE + threadIdx.y) * SIZE + blockIdx.x * TILE + threadIdx.x;
    for (int i = 0; i < PER_THREAD; i++)
        for (int j = 0; j < PER_THREAD; j++)
            c[i * SIDE * SIZE + j * SIDE] = sums[i][j];
}

int main(int count, char **words)
{
    std::vector<float> a = random_values<float>(SIZE * SIZE, 1),
                       b = random_values<float>(SIZE * SIZE, 2);
    float *device_a = to_device(a), *device_b = to_device(b),
          *device_c = poisoned<float>(SIZE * SIZE);
    for (int launch = 0; launch < (count > 1 ? atoi(words[1]) : 3); launch++)
        tiled_gemm<<<dim3(SIZE / TILE, SIZE / TILE), dim3(SIDE, SIDE)>>>(device_a, device_b,
                                                                         device_c);
    return report("tiled_gemm", is_product(a, b, to_host(device_c, SIZE * SIZE), SIZE, 1e-3));
}
