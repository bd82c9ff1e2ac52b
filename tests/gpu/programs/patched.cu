// Kernels for the patcher of machine code, with no annotations. Each scenario prints a digest of
// what its kernels computed.   patched SCENARIO [NUMBER [CUBIN]]
#include <cassert>
#include <chrono>
#include <cooperative_groups.h>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <future>
#include <thread>
#include <vector>

#define CHECK(call)                                                                                \
    do {                                                                                           \
        cudaError_t status = (call);                                                               \
        if (status != cudaSuccess) {                                                               \
            fprintf(stderr, "line %d: %s\n", __LINE__, cudaGetErrorString(status));                \
            exit(1);                                                                               \
        }                                                                                          \
    } while (0)

constexpr int WORDS = 1 << 16;

__device__ unsigned calls;
__device__ unsigned primes[] = {2, 3, 5, 7, 11, 13, 17, 19};
__constant__ unsigned factor;
#ifdef LARGE
__device__ char ballast[9 << 20] = {1};
#endif

__device__ __forceinline__ unsigned thread_in_block()
{
    return (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
}

__device__ __forceinline__ unsigned thread_in_grid()
{
    unsigned block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
    return block * blockDim.x * blockDim.y * blockDim.z + thread_in_block();
}

// Warp 1 waits for warp 0 at the second barrier. More barriers leave records fewer bits of the
// clock.
template <int MORE_BARRIERS> __global__ void late(unsigned *out, long long cycles)
{
    __syncthreads();
    if (threadIdx.x < 32)
        for (long long start = clock64(); clock64() - start < cycles;)
            ;
    __syncthreads();
#pragma unroll
    for (int i = 0; i < MORE_BARRIERS; i++) {
        out[(threadIdx.x + i) % blockDim.x] += i;
        __syncthreads();
    }
    out[threadIdx.x] += threadIdx.x;
}

// Block B passes `turns + B` barriers.
__global__ void turns(unsigned *out, unsigned turns)
{
    unsigned block = thread_in_grid() / (blockDim.x * blockDim.y * blockDim.z);
#pragma unroll 1
    for (unsigned turn = 0; turn < turns + block; turn++) {
        out[thread_in_grid()] += turn * thread_in_block();
        __syncthreads();
    }
}

__device__ __noinline__ unsigned scramble(const unsigned *values, unsigned index)
{
    return values[index % 24] * primes[index % 8] + __float_as_uint(sinf(index * 1e5f) / index);
}

// A stack frame, calls, a table of jumps and variables, with barriers between them.
__global__ void winding(unsigned *out, unsigned seed)
{
    __shared__ unsigned passed[128];
    unsigned values[24], value = threadIdx.x * seed + blockIdx.x;
    assert(seed);
    for (unsigned i = 0; i < 24; i++)
        values[(i * seed) % 24] = value + i;
#pragma unroll 1
    for (unsigned turn = 0; turn < 7; turn++) {
        passed[threadIdx.x] = value;
        __syncthreads();
        value = passed[(threadIdx.x + 37) % 128];
        __syncthreads();
        switch ((value + turn) % 7) {
        case 0:
            value += scramble(values, value);
            break;
        case 1:
            value = __float_as_uint(sqrtf(value));
            break;
        case 2:
            values[value % 24] ^= value;
            break;
        case 3:
            value ^= __float_as_uint(logf(value));
            break;
        case 4:
            value += values[turn];
            break;
        case 5:
            value /= seed + turn;
            break;
        default:
            value = scramble(values, turn) ^ value;
        }
    }
    out[thread_in_grid()] = value;
    atomicAdd(&calls, 1);
}

// Lanes leave one after another, some of them while their stores are under way.
__global__ void leaving(unsigned *out)
{
    unsigned value = thread_in_grid();
    if (value % 5 == 0)
        return;
    for (unsigned turn = 0;; turn++) {
        value = value * 1664525 + 1013904223;
        out[thread_in_grid()] = value;
        if (turn == thread_in_block() % 11)
            return;
        if (value % 13 == 0)
            asm volatile("exit;");
    }
}

__global__ void scaled(unsigned *out)
{
    out[thread_in_grid()] *= factor;
}

// It reads a __constant__ variable through a generic address.
__global__ void pointing(unsigned *out, const unsigned *other)
{
    out[thread_in_grid()] += *(other ? other : &factor);
}

// It ends while the results of loads are on their way.
__global__ void abandoning(unsigned *out)
{
    __shared__ volatile unsigned words[32];
    words[threadIdx.x] = ~out[0];
    __syncwarp();
#pragma unroll
    for (int i = 0; i < 4; i++)
        asm volatile("" ::"r"(words[i]));
}

// Likewise with the result of an mma, which only the first block needs.
__global__ void multiplying(float *out, unsigned halves)
{
    float sums[] = {out[0], out[1], out[2], out[3]};
    asm volatile("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, "
                 "{%4, %4, %4, %4}, {%4, %4}, {%0, %1, %2, %3};"
                 : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
                 : "r"(halves));
    if (!blockIdx.x)
        out[4 + threadIdx.x] = sums[0] + sums[1] + sums[2] + sums[3];
}

// Warps 0 and 1 end as soon as they have arrived at a barrier whose number is in a register.
__global__ void arriving(unsigned *out)
{
    unsigned barrier = 1 + threadIdx.x / 32 % 2;
    if (threadIdx.x >= 64) {
        asm volatile("bar.sync %0, 64;" ::"r"(barrier));
        out[64 + thread_in_grid()] = barrier;
        asm volatile("exit;");
    }
    asm volatile("bar.arrive %0, 64;" ::"r"(barrier));
}

// One lane of each block polls, while the others of its warp go on to the next barrier.
__global__ void meeting(unsigned *out, unsigned turns)
{
#pragma unroll 1
    for (unsigned turn = 0; turn < turns; turn++) {
        out[thread_in_grid()] += turn;
        cooperative_groups::this_grid().sync();
    }
}

__global__ void empty()
{
}

__global__ void talking()
{
    printf("block %d\n", blockIdx.x);
}

__global__ void waiting(volatile unsigned *flag)
{
    for (long long start = clock64(); !*flag;)
        assert(clock64() - start < 40000000000);
}

__global__ void releasing(volatile unsigned *flag)
{
    *flag = 1;
}

static void run_flow(unsigned *out)
{
    const unsigned three = 3;
    unsigned counted;
    CHECK(cudaMemcpyToSymbol(factor, &three, sizeof three));
    winding<<<64, 128>>>(out, 5);
    leaving<<<dim3(3, 2, 2), dim3(7, 5, 3)>>>(out + WORDS / 2);
    scaled<<<8, 64>>>(out);
    pointing<<<8, 64>>>(out, nullptr);
    empty<<<2, 33>>>();
    CHECK(cudaMemcpyFromSymbol(&counted, calls, sizeof counted));
    printf("%u calls\n", counted);
    talking<<<1, 1>>>();
}

__global__ void count_down(cudaGraphConditionalHandle goes_on, unsigned *passes)
{
    cudaGraphSetConditional(goes_on, ++*passes < 5);
}

// A loop of a graph makes five passes.
static void run_loop(unsigned *out, unsigned number)
{
    cudaStream_t stream;
    cudaGraph_t graph;
    cudaGraphNode_t node;
    cudaGraphExec_t executable;
    cudaGraphNodeParams loop = {cudaGraphNodeTypeConditional};
    CHECK(cudaStreamCreate(&stream));
    CHECK(cudaGraphCreate(&graph, 0));
    CHECK(cudaGraphConditionalHandleCreate(&loop.conditional.handle, graph, 1,
                                           cudaGraphCondAssignDefault));
    loop.conditional.type = cudaGraphCondTypeWhile;
    loop.conditional.size = 1;
#if CUDART_VERSION >= 13000
    CHECK(cudaGraphAddNode(&node, graph, nullptr, nullptr, 0, &loop));
#else
    CHECK(cudaGraphAddNode(&node, graph, nullptr, 0, &loop));
#endif
    CHECK(cudaStreamBeginCaptureToGraph(stream, loop.conditional.phGraph_out[0], nullptr, nullptr,
                                        0, cudaStreamCaptureModeGlobal));
    turns<<<dim3(3, 2, 2), dim3(10, 5, 2), 0, stream>>>(out, number);
    count_down<<<1, 1, 0, stream>>>(loop.conditional.handle, out + WORDS - 1);
    CHECK(cudaStreamEndCapture(stream, nullptr));
    CHECK(cudaGraphInstantiate(&executable, graph));
    CHECK(cudaGraphLaunch(executable, stream));
}

// As CUDA asks of kernels that wait for each other, both are loaded before either runs.
static void run_pair(unsigned *out)
{
    cudaStream_t first, second;
    cudaFuncAttributes attributes;
    CHECK(cudaStreamCreate(&first));
    CHECK(cudaStreamCreate(&second));
    CHECK(cudaFuncGetAttributes(&attributes, releasing));
    waiting<<<1, 1, 0, first>>>(out);
    releasing<<<1, 1, 0, second>>>(out);
}

// After a second, captures empty graphs for a second. To use the legacy stream would spoil one.
static void capture_for_a_while(cudaStream_t stream)
{
    std::this_thread::sleep_for(std::chrono::seconds(1));
    auto end = std::chrono::steady_clock::now() + std::chrono::seconds(1);
    while (std::chrono::steady_clock::now() < end) {
        cudaGraph_t graph;
        CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal));
        CHECK(cudaStreamEndCapture(stream, &graph));
        CHECK(cudaGraphDestroy(graph));
    }
}

// The pair again, with traps: the legacy stream has been used, another thread captures graphs, and
// a third kernel is launched before the wait is released. If `is_far`, the wait is in another
// thread's default stream.
static void run_trio(unsigned *out, bool is_far)
{
    cudaStream_t first, second, captured;
    cudaFuncAttributes attributes;
    CHECK(cudaStreamCreate(&first));
    CHECK(cudaStreamCreate(&second));
    CHECK(cudaStreamCreate(&captured));
    CHECK(cudaFuncGetAttributes(&attributes, empty));
    CHECK(cudaFuncGetAttributes(&attributes, releasing));
    winding<<<64, 128>>>(out + WORDS / 2, 5);
    std::promise<void> has_launched;
    std::future<void> waiter = std::async(std::launch::async, [&] {
        cudaStream_t stream = is_far ? cudaStreamPerThread : first;
        waiting<<<1, 1, 0, stream>>>(out);
        has_launched.set_value();
        CHECK(cudaStreamSynchronize(stream));
    });
    has_launched.get_future().wait();
    std::future<void> capturer = std::async(std::launch::async, capture_for_a_while, captured);
    empty<<<1, 1, 0, first>>>();
    releasing<<<1, 1, 0, second>>>(out);
}

static void run_graph(unsigned *out, unsigned number)
{
    cudaStream_t stream;
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    CHECK(cudaStreamCreate(&stream));
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    turns<<<dim3(3, 2, 2), dim3(10, 5, 2), 0, stream>>>(out, number);
    CHECK(cudaStreamEndCapture(stream, &graph));
    CHECK(cudaGraphInstantiate(&executable, graph));
    for (int replay = 0; replay < 3; replay++)
        CHECK(cudaGraphLaunch(executable, stream));
}

static void run_file(unsigned *out, unsigned number, const char *path)
{
#if CUDART_VERSION >= 12080
    cudaLibrary_t library;
    cudaKernel_t kernel;
    void *arguments[] = {&out, &number};
    CHECK(cudaLibraryLoadFromFile(&library, path, nullptr, nullptr, 0, nullptr, nullptr, 0));
    CHECK(cudaLibraryGetKernel(&kernel, library, "_Z5turnsPjj"));
    CHECK(cudaLaunchKernel(kernel, dim3(3, 2, 2), dim3(10, 5, 2), arguments));
#endif
}

int main(int count, char **words)
{
    const char *scenario = count > 1 ? words[1] : "";
    long long number = count > 2 ? atoll(words[2]) : 0;
    unsigned *out;
    CHECK(cudaMalloc(&out, WORDS * sizeof *out));
    CHECK(cudaMemset(out, 0, WORDS * sizeof *out));
    // The first launch of each wait is cold.
    for (int launch = 0; launch < 2; launch++) {
        if (strcmp(scenario, "late") == 0)
            late<0><<<1, 64>>>(out, number);
        if (strcmp(scenario, "late-of-many") == 0)
            late<100><<<1, 64>>>(out, number);
    }
    if (strcmp(scenario, "turns") == 0)
        turns<<<dim3(3, 2, 2), dim3(10, 5, 2)>>>(out, number);
    if (strcmp(scenario, "flow") == 0)
        run_flow(out);
    if (strcmp(scenario, "abandon") == 0) {
        abandoning<<<64, 32>>>(out);
        multiplying<<<64, 32>>>((float *)out, 0x3c003c00);
        arriving<<<16, 128>>>(out);
    }
    if (strcmp(scenario, "loop") == 0)
        run_loop(out, number);
    if (strcmp(scenario, "file") == 0 && count > 3)
        run_file(out, number, words[3]);
    if (strcmp(scenario, "grid") == 0) {
        void *arguments[] = {&out, &number};
        CHECK(cudaLaunchCooperativeKernel(meeting, 16, 128, arguments));
    }
    if (strcmp(scenario, "pair") == 0)
        run_pair(out);
    if (strcmp(scenario, "trio") == 0)
        run_trio(out, number);
    if (strcmp(scenario, "graph") == 0)
        run_graph(out, number);
    CHECK(cudaDeviceSynchronize());

    std::vector<unsigned> result(WORDS);
    CHECK(cudaMemcpy(result.data(), out, WORDS * sizeof *out, cudaMemcpyDeviceToHost));
    unsigned long long digest = 0;
    for (unsigned word : result)
        digest = digest * 1000003 + word;
    printf("digest %016llx\n", digest);
}
