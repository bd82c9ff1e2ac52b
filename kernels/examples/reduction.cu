// Sums the rows of a ragged table, a warp to a row. The first row of each block is eight times as
// long as the rest, so seven warps stand at the barrier while one works.
#include "example.cuh"
#include <ktrace.cuh>

constexpr int WARPS = 8, BLOCKS = 132, SHORT_ROW = 512, LONG_ROW = 8 * SHORT_ROW;
constexpr int BLOCK_SIZE = LONG_ROW + (WARPS - 1) * SHORT_ROW;

__device__ __forceinline__ float warp_sum(float value)
{
    KTRACE_SCOPE("shuffle");
    for (int distance = 16; distance; distance /= 2)
        value += __shfl_down_sync(~0u, value, distance);
    return value;
}

__global__ void reduce(const float *table, float *sums)
{
    KTRACE_KERNEL();
    __shared__ float row_sums[WARPS];
    int warp = threadIdx.x / 32, lane = threadIdx.x % 32;
    int length = warp ? SHORT_ROW : LONG_ROW;
    const float *row =
        table + blockIdx.x * BLOCK_SIZE + (warp ? LONG_ROW + (warp - 1) * SHORT_ROW : 0);

    KTRACE_RANGE_PUSH("sum_row", length);
    float sum = 0;
    for (int i = lane; i < length; i += 32)
        sum += row[i];
    KTRACE_AWAIT(sum);
    KTRACE_RANGE_POP();
    sum = warp_sum(sum);
    if (lane == 0)
        row_sums[warp] = sum;

    KTRACE_MARK("arrived");
    KTRACE_RANGE_PUSH("barrier");
    __syncthreads();
    KTRACE_RANGE_POP();

    if (warp == 0) {
        sum = warp_sum(lane < WARPS ? row_sums[lane] : 0);
        if (lane == 0)
            sums[blockIdx.x] = sum;
    }
}

int main()
{
    std::vector<float> table = random_values<float>(BLOCKS * BLOCK_SIZE, 1);
    float *device_table = to_device(table), *device_sums = poisoned<float>(BLOCKS);
    for (int launch = 0; launch < 5; launch++)
        reduce<<<BLOCKS, WARPS * 32>>>(device_table, device_sums);
    std::vector<float> sums = to_host(device_sums, BLOCKS);

    bool correct = true;
    for (int block = 0; block < BLOCKS; block++) {
        double expected = 0;
        for (int i = 0; i < BLOCK_SIZE; i++)
            expected += table[block * BLOCK_SIZE + i];
        correct &= std::fabs(sums[block] - expected) < 1e-2;
    }
    return report("reduction", correct);
}
