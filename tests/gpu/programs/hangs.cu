// A pipeline with a fault in one turn of block 5. Every wait gives up after 20 s, so that no GPU
// is left stuck. The tests find lines by the comments at their ends.
#include "tests/gpu/programs/scenario.cuh"
#include <csignal>
#include <thread>
#include <unistd.h>

enum Fault {
    NO_FAULT,
    MISSING_ARRIVE,
    WRONG_PHASE,
    WRONG_BYTES,
    SKIPPED_BARRIER,
    ENDLESS_POLL
};

constexpr unsigned long long patience_ns = 20000000000ull;

// The patcher gives edges only to a spin that does nothing else. That one ends with its process.
#ifndef BARE_SPIN
#define BARE_SPIN false
#endif

__device__ uint4 source;
__device__ volatile int never_set;

__device__ __forceinline__ void start_copy(unsigned to, unsigned barrier, unsigned expected_bytes)
{
#if __CUDA_ARCH__ >= 900
    asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(barrier),
                 "r"(expected_bytes)
                 : "memory");
    asm volatile(
        "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], 16, [%2];" ::
            "r"(to),
        "l"(&source), "r"(barrier)
        : "memory");
#endif
}

#define TRY_WAIT(ready, barrier, parity)                                                           \
    asm volatile(                                                                                  \
        "{ .reg .pred p; mbarrier.try_wait.parity.shared.b64 p, [%1], %2; selp.u32 %0, 1, 0, p; }" \
        : "=r"(ready)                                                                              \
        : "r"(barrier), "r"(parity)                                                                \
        : "memory")

// Warp 0 copies, and the others wait for that. Warp 2 has the faults of a consumer.
__global__ void pipeline(Fault planned, int faulty_turn, int turns)
{
#if __CUDA_ARCH__ >= 900
    KTRACE_KERNEL();
    __shared__ unsigned long long full;
    __shared__ uint4 stage;
    unsigned barrier = __cvta_generic_to_shared(&full), warp = threadIdx.x / 32;
    if (threadIdx.x == 0)
        asm volatile("mbarrier.init.shared.b64 [%0], 1; fence.proxy.async;" ::"r"(barrier));
    __syncthreads();
    unsigned long long deadline = timer_ns() + patience_ns;
#pragma unroll 1
    for (int turn = 0; turn < turns && timer_ns() < deadline; turn++) {
        Fault fault = blockIdx.x == 5 && turn == faulty_turn ? planned : NO_FAULT;
        if (threadIdx.x == 0 && fault != MISSING_ARRIVE)
            start_copy(__cvta_generic_to_shared(&stage), barrier, fault == WRONG_BYTES ? 32 : 16);
        __syncwarp();
        int parity = turn % 2;
        if (warp == 2 && fault == WRONG_PHASE) {
            spin_cycles(1000000);
            parity = !parity;
        }
        if (warp) {
            KTRACE_SCOPE("wait_full"); // the range of the wait
            for (unsigned ready = 0; !ready && (BARE_SPIN || timer_ns() < deadline);)
                TRY_WAIT(ready, barrier, parity); // the wait
        }
        while (warp == 2 && fault == ENDLESS_POLL && !never_set && timer_ns() < deadline) {
        }
        if (warp != 2 || fault != SKIPPED_BARRIER) {
            KTRACE_SCOPE("sync"); // the range of the barrier
            __syncthreads();      // the barrier
        }
    }
#endif
}

__global__ void barriers(bool hangs)
{
#pragma unroll
    for (int i = 0; i < 39; i++) {
        __syncthreads();
        never_set = 0;
    }
    unsigned long long deadline = timer_ns() + patience_ns;
    while (hangs && blockIdx.x == 5 && threadIdx.x < 32 && timer_ns() < deadline) {
    }
    __syncthreads(); // the last barrier
    never_set = 0;
}

__global__ void nothing()
{
}

// The first launch loads the kernel, and shows how much room it needs.
static void hang(Fault fault, int faulty_turn = 3)
{
    pipeline<<<8, 128>>>(NO_FAULT, 0, 8);
    CHECK(cudaDeviceSynchronize());
    pipeline<<<8, 128>>>(fault, faulty_turn, faulty_turn + 5);
}

// Sends the signal that the test names, once the kernel has hung for half a second.
static void signal_soon()
{
    std::thread([] {
        usleep(500000);
        kill(getenv("TO_KTRACE") ? getppid() : getpid(), atoi(getenv("SIGNAL")));
    }).detach();
}

template <Fault fault> static void hang_and_signal()
{
    hang(fault);
    if (getenv("SIGNAL"))
        signal_soon();
}

static void full()
{
    hang(MISSING_ARRIVE, 3000);
    signal_soon();
}

// In the next four, the program waits where the driver starts no copy for any thread. Only the
// hung launch has run, so ktrace has not met its sites.
static void hang_at_once()
{
    pipeline<<<8, 128>>>(MISSING_ARRIVE, 3, 8);
    signal_soon();
}

static void queueing()
{
    cudaFuncAttributes loaded;
    CHECK(cudaFuncGetAttributes(&loaded, nothing));
    hang_at_once();
    for (int i = 0; i < 100000; i++)
        nothing<<<1, 1>>>();
}

static void loading()
{
    hang_at_once();
    nothing<<<1, 1>>>();
}

static void copying()
{
    int *value = poisoned<int>(1);
    hang_at_once();
    to_host(value, 1);
}

static void freeing()
{
    int *value = poisoned<int>(1);
    hang_at_once();
    CHECK(cudaFree(value));
}

static void graph()
{
    cudaStream_t stream;
    cudaGraph_t captured;
    cudaGraphExec_t executable;
    pipeline<<<8, 128>>>(NO_FAULT, 0, 8);
    CHECK(cudaStreamCreate(&stream));
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    pipeline<<<8, 128, 0, stream>>>(MISSING_ARRIVE, 3, 8);
    CHECK(cudaStreamEndCapture(stream, &captured));
    CHECK(cudaGraphInstantiate(&executable, captured));
    CHECK(cudaGraphLaunch(executable, stream));
    signal_soon();
}

static void many_sites()
{
    barriers<<<8, 128>>>(false);
    barriers<<<8, 128>>>(true);
    signal_soon();
}

static void endless()
{
    hang(NO_FAULT, 1 << 30);
    signal_soon();
}

int main(int count, char **words)
{
    return run_scenario(count, words,
                        {{"missing_arrive", hang_and_signal<MISSING_ARRIVE>},
                         {"wrong_phase", hang_and_signal<WRONG_PHASE>},
                         {"wrong_bytes", hang_and_signal<WRONG_BYTES>},
                         {"skipped_barrier", hang_and_signal<SKIPPED_BARRIER>},
                         {"endless_poll", hang_and_signal<ENDLESS_POLL>},
                         SCENARIO(full),
                         SCENARIO(queueing),
                         SCENARIO(loading),
                         SCENARIO(copying),
                         SCENARIO(freeing),
                         SCENARIO(graph),
                         SCENARIO(many_sites),
                         SCENARIO(endless)});
}
