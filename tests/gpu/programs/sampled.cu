// Programs that a sampler's start or stop could upset. Each counts its launches on the GPU.
#include "scenario.cuh"
#include <unistd.h>

constexpr int BLOCKS = 132, ROUNDS = 12, CYCLES = 100000;
constexpr unsigned long long PATIENCE_NS = 15'000'000'000;

__global__ void count(int *total)
{
    spin_cycles(CYCLES);
    if (blockIdx.x == 0 && threadIdx.x == 0)
        atomicAdd(total, 1);
}

__global__ void await(volatile int *total, int wanted, int *gave_up)
{
    for (unsigned long long start = timer_ns(); *total < wanted;) {
        if (timer_ns() - start > PATIENCE_NS) {
            *gave_up = 1;
            return;
        }
    }
}

static int *zero()
{
    return to_device(std::vector<int>{0});
}

static cudaStream_t new_stream()
{
    cudaStream_t stream;
    CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    return stream;
}

static int read(const int *value)
{
    CHECK(cudaDeviceSynchronize());
    return to_host(value, 1)[0];
}

// The sampler that is on for the plain launch stops while the stream is being captured.
static void capturing()
{
    int *total = zero();
    cudaStream_t stream = new_stream();
    for (int round = 0; round < ROUNDS; round++) {
        count<<<BLOCKS, 128, 0, stream>>>(total);
        cudaGraph_t graph;
        cudaGraphExec_t executable;
        CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
        count<<<BLOCKS, 128, 0, stream>>>(total);
        usleep(60000);
        CHECK(cudaStreamEndCapture(stream, &graph));
        CHECK(cudaGraphInstantiate(&executable, graph));
        CHECK(cudaGraphLaunch(executable, stream));
        CHECK(cudaStreamSynchronize(stream));
    }
    report("capturing", read(total) == 2 * ROUNDS);
}

// A kernel runs until a later one has, so samplers change turns and a twin is due beside it.
static void awaiting()
{
    int *total = zero(), *gave_up = zero();
    cudaStream_t waiter = new_stream(), worker = new_stream();
    count<<<BLOCKS, 128, 0, worker>>>(total);
    // After so many, its launches are no longer recorded.
    for (int round = 0; round < ROUNDS; round++)
        await<<<1, 1, 0, waiter>>>(total, 0, gave_up);
    REQUIRE(read(total) == 1);
    await<<<1, 1, 0, waiter>>>(total, ROUNDS, gave_up);
    for (int round = 1; round < ROUNDS; round++)
        count<<<BLOCKS, 128, 0, worker>>>(total);
    report("awaiting", read(total) == ROUNDS && !read(gave_up));
}

// Its last launches still run as it exits.
static void leaving()
{
    int *total = zero();
    for (int round = 0; round < 3; round++)
        count<<<BLOCKS, 128>>>(total);
    report("leaving", true);
    exit(0);
}

int main(int count, char **words)
{
    return run_scenario(count, words, {SCENARIO(capturing), SCENARIO(awaiting), SCENARIO(leaving)});
}
