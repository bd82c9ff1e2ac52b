// Eight kernels, each with a fault that one of ktrace's findings names. `faults mended` computes
// the same results without the faults, so that `ktrace diff` can show what mending gains.
#include "example.cuh"
#include <cstdint>
#include <cstring>
#include <ktrace.cuh>

constexpr int LAUNCHES = 3, ROUNDS = 400;

// The work of every kernel: a chain of arithmetic whose length sets its time.
__host__ __device__ __forceinline__ unsigned stir(unsigned value, int rounds)
{
#ifdef __CUDA_ARCH__
#pragma unroll 1
#endif
    for (int round = 0; round < rounds; round++) {
        value = value * 1664525u + 1013904223u;
        value ^= value >> 15;
    }
    return value;
}

// A batch is one item for each lane of a warp.
__device__ __forceinline__ void hash_batches(unsigned *out, int first, int end, int step)
{
    KTRACE_SCOPE("hash");
    for (int batch = first; batch < end; batch += step) {
        unsigned item = batch * 32 + threadIdx.x % 32;
        out[item] = stir(item, ROUNDS);
    }
}

// Fault: a few large blocks, which leave most SMs empty.
__global__ void __launch_bounds__(1024) few_blocks(unsigned *out, int batches)
{
    KTRACE_KERNEL();
    int warps = blockDim.x / 32;
    hash_batches(out, blockIdx.x * warps + threadIdx.x / 32, batches, gridDim.x * warps);
}

// Fault: shared memory lets an SM hold one block, and there are a few more blocks than SMs.
__global__ void last_wave(unsigned *out, int batches)
{
    KTRACE_KERNEL();
    hash_batches(out, blockIdx.x, batches, gridDim.x);
}

// Fault: the last block takes whatever is left over, which is far more than `share`.
__global__ void straggler(unsigned *out, int batches, int share)
{
    KTRACE_KERNEL();
    int first = blockIdx.x * share;
    int end = blockIdx.x + 1 == gridDim.x ? batches : first + share;
    for (int batch = first; batch < end; batch++)
        hash_batches(out, batch, batch + 1, 1);
}

constexpr int TEAM = 4, TEAM_BATCHES = 16, TEAM_STEPS = 2;

// Fault: the same within a block, whose other warps then stand at the barrier.
__global__ void late_warp(unsigned *out, int share)
{
    KTRACE_KERNEL();
    int warp = threadIdx.x / 32;
    for (int step = 0; step < TEAM_STEPS; step++) {
        int base = (blockIdx.x * TEAM_STEPS + step) * TEAM_BATCHES, first = base + warp * share;
        hash_batches(out, first, warp + 1 == TEAM ? base + TEAM_BATCHES : first + share, 1);
        KTRACE_SCOPE("barrier");
        __syncthreads();
    }
}

constexpr int CONSUMERS = 4, TURNS = 6, FULL = 1, EMPTY = 3;

__device__ __forceinline__ void arrive_at(int barrier)
{
    __threadfence_block();
    asm volatile("bar.arrive %0, %1;" ::"r"(barrier), "r"(blockDim.x) : "memory");
}

__device__ __forceinline__ void wait_at(int barrier)
{
    asm volatile("bar.sync %0, %1;" ::"r"(barrier), "r"(blockDim.x) : "memory");
}

// Fault: one producer feeds four consumers, and needs as long for a batch as they do.
__global__ void starved(unsigned *out)
{
    KTRACE_KERNEL();
    __shared__ unsigned stages[2][CONSUMERS * 32];
    int producer_threads = blockDim.x - CONSUMERS * 32;
    unsigned base = blockIdx.x * TURNS * CONSUMERS * 32;
    if (threadIdx.x >= CONSUMERS * 32) {
        KTRACE_ROLE("producer");
        for (int turn = 0; turn < TURNS; turn++, base += CONSUMERS * 32) {
            KTRACE_RANGE_PUSH("wait_empty");
            if (turn >= 2)
                wait_at(EMPTY + turn % 2);
            KTRACE_RANGE_POP();
            KTRACE_SCOPE("produce");
            for (int i = threadIdx.x - CONSUMERS * 32; i < CONSUMERS * 32; i += producer_threads)
                stages[turn % 2][i] = stir(base + i, ROUNDS);
            arrive_at(FULL + turn % 2);
        }
    } else {
        KTRACE_ROLE("consumer");
        for (int turn = 0; turn < TURNS; turn++, base += CONSUMERS * 32) {
            KTRACE_RANGE_PUSH("wait_full");
            wait_at(FULL + turn % 2);
            KTRACE_RANGE_POP();
            KTRACE_SCOPE("consume");
            unsigned value = stages[turn % 2][threadIdx.x];
            if (turn + 2 < TURNS)
                arrive_at(EMPTY + turn % 2);
            out[base + threadIdx.x] = stir(value, ROUNDS);
        }
    }
}

constexpr int STEPS = 40, STEP_ROUNDS = 100, SALT_ROUNDS = 4000;

// Fault: one step in forty takes a slow path, to compute what the host could have passed.
__global__ void slow_path(unsigned *out, unsigned salt, bool salt_is_ready)
{
    KTRACE_KERNEL();
    unsigned item = blockIdx.x * 32 + threadIdx.x, value = item;
#pragma unroll 1
    for (int step = 0; step < STEPS; step++) {
        KTRACE_SCOPE("step");
        if (step == STEPS / 2)
            value += salt_is_ready ? salt : stir(salt, SALT_ROUNDS);
        value = stir(value, STEP_ROUNDS);
        KTRACE_AWAIT(value);
    }
    out[item] = value;
}

// Fault: most of the work lies outside every range.
__global__ void unmarked(unsigned *out, bool mark_the_rest)
{
    KTRACE_KERNEL();
    unsigned item = blockIdx.x * 32 + threadIdx.x;
    KTRACE_RANGE_PUSH("prepare");
    unsigned value = stir(item, ROUNDS);
    KTRACE_AWAIT(value);
    KTRACE_RANGE_POP();
    uint32_t token = KTRACE_NO_RANGE;
    if (mark_the_rest)
        token = KTRACE_RANGE_START("finish");
    out[item] = stir(value, 9 * ROUNDS);
    KTRACE_RANGE_END(token);
}

constexpr int PIECES = 64;

// Fault: a range around every few instructions, so that the probes are much of what it measures.
__global__ void overprobed(unsigned *out, bool mark_each_piece)
{
    KTRACE_KERNEL();
    KTRACE_SCOPE("pieces");
    unsigned item = blockIdx.x * 32 + threadIdx.x, value = item;
    if (mark_each_piece) {
#pragma unroll 1
        for (int piece = 0; piece < PIECES; piece++) {
            KTRACE_SCOPE("piece");
            value = stir(value, 2);
            KTRACE_AWAIT(value);
        }
    } else {
        value = stir(value, 2 * PIECES);
    }
    out[item] = value;
}

// Launches a kernel that writes `batches` batches, and compares each item with `expected(item)`.
template <class Launch, class Expected>
bool run(const char *name, int batches, Launch launch, Expected expected)
{
    unsigned *out = poisoned<unsigned>(batches * 32);
    for (int i = 0; i < LAUNCHES; i++)
        launch(out);
    std::vector<unsigned> results = to_host(out, batches * 32);
    CHECK(cudaFree(out));
    for (unsigned item = 0; item < results.size(); item++) {
        if (results[item] != expected(item)) {
            fprintf(stderr, "%s: item %u is wrong\n", name, item);
            return false;
        }
    }
    return true;
}

auto stirred(int rounds)
{
    return [rounds](unsigned item) { return stir(item, rounds); };
}

bool run_grid_faults(bool mended, int sms)
{
    int shared, extra = (sms + 10) / 11, wave_batches = 12 * sms;
    CHECK(cudaDeviceGetAttribute(&shared, cudaDevAttrMaxSharedMemoryPerBlockOptin, 0));
    CHECK(cudaFuncSetAttribute(last_wave, cudaFuncAttributeMaxDynamicSharedMemorySize, shared));
    auto launch_few_blocks = [=](unsigned *out) {
        few_blocks<<<mended ? sms : (sms + 15) / 16, mended ? 64 : 1024>>>(out, 8 * sms);
    };
    auto launch_last_wave = [=](unsigned *out) {
        last_wave<<<mended ? sms : sms + extra, 32, shared>>>(out, wave_batches);
    };
    auto launch_straggler = [=](unsigned *out) {
        straggler<<<sms, 32>>>(out, 8 * sms, mended ? 8 : 7);
    };
    return run("few_blocks", 8 * sms, launch_few_blocks, stirred(ROUNDS)) &&
           run("last_wave", wave_batches, launch_last_wave, stirred(ROUNDS)) &&
           run("straggler", 8 * sms, launch_straggler, stirred(ROUNDS));
}

bool run_waiting_faults(bool mended, int sms)
{
    auto launch_late_warp = [=](unsigned *out) {
        late_warp<<<sms, 32 * TEAM>>>(out, mended ? TEAM_BATCHES / TEAM : 2);
    };
    auto launch_starved = [=](unsigned *out) {
        starved<<<sms, 32 * (CONSUMERS + (mended ? CONSUMERS : 1))>>>(out);
    };
    return run("late_warp", sms * TEAM_STEPS * TEAM_BATCHES, launch_late_warp, stirred(ROUNDS)) &&
           run("starved", sms * TURNS * CONSUMERS, launch_starved, stirred(2 * ROUNDS));
}

bool run_range_faults(bool mended, int sms)
{
    unsigned seed = 7, salt = stir(seed, SALT_ROUNDS);
    auto salted = [=](unsigned item) {
        return stir(stir(item, STEPS / 2 * STEP_ROUNDS) + salt, STEPS / 2 * STEP_ROUNDS);
    };
    auto launch_slow_path = [=](unsigned *out) {
        slow_path<<<sms, 32>>>(out, mended ? salt : seed, mended);
    };
    auto launch_unmarked = [=](unsigned *out) { unmarked<<<sms, 32>>>(out, mended); };
    auto launch_overprobed = [=](unsigned *out) { overprobed<<<sms, 32>>>(out, !mended); };
    return run("slow_path", sms, launch_slow_path, salted) &&
           run("unmarked", sms, launch_unmarked, stirred(10 * ROUNDS)) &&
           run("overprobed", sms, launch_overprobed, stirred(2 * PIECES));
}

int main(int argc, char **argv)
{
    bool mended = argc == 2 && strcmp(argv[1], "mended") == 0;
    if (argc > 1 && !mended) {
        fprintf(stderr, "usage: %s [mended]\n", argv[0]);
        return 2;
    }
    int sms;
    CHECK(cudaDeviceGetAttribute(&sms, cudaDevAttrMultiProcessorCount, 0));
    return report(mended ? "faults mended" : "faults", run_grid_faults(mended, sms) &&
                                                           run_waiting_faults(mended, sms) &&
                                                           run_range_faults(mended, sms));
}
