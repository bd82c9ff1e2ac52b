// The many ways in which programs launch kernels, and in which they end.
#include "scenario.cuh"
#include <cooperative_groups.h>
#include <csignal>
#include <cuda_profiler_api.h>
#include <thread>
#include <unistd.h>

__global__ void numbered(int number)
{
    KTRACE_KERNEL();
    KTRACE_MARK("number", number);
}

__global__ void other(int number)
{
    KTRACE_KERNEL();
    KTRACE_MARK("number", number);
}

static cudaStream_t new_stream()
{
    cudaStream_t stream;
    CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    return stream;
}

static void launch_numbers(int first, int end, cudaStream_t stream = 0)
{
    for (int number = first; number < end; number++)
        numbered<<<5, 128, 0, stream>>>(number);
}

static void plain()
{
    for (int number = 0; number < 10; number++)
        (number % 2 ? other : numbered)<<<5, 128>>>(number);
}

static void threads()
{
    std::vector<std::thread> workers;
    for (int i = 0; i < 8; i++)
        workers.emplace_back([i] {
            launch_numbers(i * 50, i * 50 + 50, new_stream());
            CHECK(cudaDeviceSynchronize());
        });
    for (std::thread &worker : workers)
        worker.join();
}

static void launch_with(cudaLaunchAttribute attribute, void (*kernel)(int), int number,
                        cudaStream_t stream)
{
    cudaLaunchConfig_t config = {dim3(4), dim3(64), 100, stream, &attribute, 1};
    CHECK(cudaLaunchKernelEx(&config, kernel, number));
}

__global__ void whole_grid(int number)
{
    KTRACE_KERNEL();
    cooperative_groups::this_grid().sync();
    KTRACE_MARK("number", number);
}

__global__ void dependent(int number)
{
    KTRACE_KERNEL();
#if __CUDA_ARCH__ >= 900
    cudaTriggerProgrammaticLaunchCompletion();
    spin_cycles(100000);
    cudaGridDependencySynchronize();
#endif
    KTRACE_MARK("number", number);
}

static void attributes()
{
    cudaStream_t stream = new_stream();
    cudaLaunchAttribute cluster = {cudaLaunchAttributeClusterDimension},
                        overlap = {cudaLaunchAttributeProgrammaticStreamSerialization};
    cluster.val.clusterDim = {2, 1, 1};
    overlap.val.programmaticStreamSerializationAllowed = 1;
    launch_with(cluster, numbered, 0, stream);
    int one = 1;
    void *arguments[] = {&one};
    CHECK(cudaLaunchCooperativeKernel((void *)whole_grid, 8, 64, arguments, 0, stream));
    for (int number = 2; number < 10; number++)
        launch_with(overlap, dependent, number, stream);
}

static void replay(cudaGraph_t graph, int times, cudaStream_t stream)
{
    cudaGraphExec_t executable;
    CHECK(cudaGraphInstantiate(&executable, graph));
    for (int i = 0; i < times; i++)
        CHECK(cudaGraphLaunch(executable, stream));
}

static cudaGraph_t capture_numbers(int first, int end, cudaStream_t stream,
                                   cudaStreamCaptureMode mode)
{
    cudaGraph_t graph;
    CHECK(cudaStreamBeginCapture(stream, mode));
    launch_numbers(first, end, stream);
    std::thread([=] { other<<<1, 32, 0, cudaStreamPerThread>>>(100 + first); }).join();
    CHECK(cudaStreamEndCapture(stream, &graph));
    return graph;
}

// The very first launch is made inside a capture, and another thread launches meanwhile.
static void captured_graphs()
{
    int first = 0;
    for (cudaStreamCaptureMode mode :
         {cudaStreamCaptureModeGlobal, cudaStreamCaptureModeThreadLocal,
          cudaStreamCaptureModeRelaxed}) {
        cudaStream_t stream = new_stream();
        replay(capture_numbers(first, first + 2, stream, mode), 3, stream);
        first += 2;
    }
}

static void built_graphs()
{
    int number = 0;
    void *arguments[] = {&number};
    cudaKernelNodeParams parameters = {(void *)numbered, dim3(5), dim3(128), 0, arguments};
    cudaGraph_t graph, clone;
    cudaGraphNode_t node;
    cudaGraphExec_t executable;
    CHECK(cudaGraphCreate(&graph, 0));
    CHECK(cudaGraphAddKernelNode(&node, graph, nullptr, 0, &parameters));
    CHECK(cudaGraphClone(&clone, graph));
    replay(clone, 200, new_stream());
    CHECK(cudaGraphInstantiate(&executable, graph));
    cudaStream_t stream = new_stream();
    for (int i = 0; i < 200; i++)
        CHECK(cudaGraphLaunch(executable, stream));
    number = 1;
    parameters.func = (void *)other;
    parameters.gridDim = 700;
    CHECK(cudaGraphExecKernelNodeSetParams(executable, node, &parameters));
    CHECK(cudaGraphLaunch(executable, stream));
    CHECK(cudaGraphLaunch(executable, stream));
}

__global__ void pass(cudaGraphConditionalHandle again, int *passes)
{
    KTRACE_KERNEL();
    int number = (*passes)++;
    KTRACE_MARK("number", number);
    cudaGraphSetConditional(again, number < 4);
}

static void while_node()
{
    cudaStream_t stream = new_stream();
    int *passes = to_device(std::vector<int>(1));
    cudaGraph_t graph;
    cudaGraphNode_t node;
    cudaGraphNodeParams loop = {cudaGraphNodeTypeConditional};
    CHECK(cudaGraphCreate(&graph, 0));
    CHECK(cudaGraphConditionalHandleCreate(&loop.conditional.handle, graph, 1,
                                           cudaGraphCondAssignDefault));
    loop.conditional.type = cudaGraphCondTypeWhile;
    loop.conditional.size = 1;
    CHECK(cudaGraphAddNode(&node, graph, nullptr, nullptr, 0, &loop));
    CHECK(cudaStreamBeginCaptureToGraph(stream, loop.conditional.phGraph_out[0], nullptr, nullptr,
                                        0, cudaStreamCaptureModeGlobal));
    pass<<<1, 1, 0, stream>>>(loop.conditional.handle, passes);
    CHECK(cudaStreamEndCapture(stream, nullptr));
    replay(graph, 1, stream);
}

__global__ void meet(volatile int *flags, int side)
{
    KTRACE_KERNEL();
    KTRACE_SCOPE("meet");
    flags[side] = 1;
    while (!flags[1 - side]) {
    }
}

static void handshake()
{
    int *flags = to_device(std::vector<int>(2));
    cudaStream_t streams[] = {new_stream(), new_stream()};
    for (int side = 0; side < 2; side++)
        meet<<<1, 32, 0, streams[side]>>>(flags, side);
}

static void reset()
{
    launch_numbers(0, 3);
    CHECK(cudaDeviceReset());
    launch_numbers(3, 5);
}

// No wait anywhere: the launches are still queued when the calls are made.
static void profiler_calls()
{
    launch_numbers(0, 3);
    CHECK(cudaProfilerStart());
    launch_numbers(3, 6);
    CHECK(cudaProfilerStop());
    launch_numbers(6, 9);
}

__global__ void busy(int turns)
{
    KTRACE_KERNEL();
    for (int turn = 0; turn < turns; turn++) {
        KTRACE_SCOPE("turn");
    }
}

// About 1 MB of records a launch.
static void flood()
{
    for (int launch = 0; launch < 1000; launch++)
        busy<<<64, 256>>>(128);
}

static void launch_and_let_drain()
{
    launch_numbers(0, 5);
    CHECK(cudaDeviceSynchronize());
    usleep(200000);
}

static void killed()
{
    launch_and_let_drain();
    raise(SIGKILL);
}

__global__ void fault(int *nowhere)
{
    KTRACE_KERNEL();
    *nowhere = 1;
}

static void faults()
{
    launch_and_let_drain();
    fault<<<1, 32>>>(nullptr);
}

__global__ void exit_without_epilogue()
{
    KTRACE_KERNEL();
    if (blockIdx.x == 1)
        asm volatile("exit;");
    KTRACE_MARK("stayed");
}

static void exits()
{
    exit_without_epilogue<<<3, 32>>>();
    flood();
}

int main(int count, char **words)
{
    return run_scenario(count, words,
                        {SCENARIO(plain), SCENARIO(threads), SCENARIO(attributes),
                         SCENARIO(captured_graphs), SCENARIO(built_graphs), SCENARIO(while_node),
                         SCENARIO(handshake), SCENARIO(reset), SCENARIO(profiler_calls),
                         SCENARIO(flood), SCENARIO(killed), SCENARIO(faults), SCENARIO(exits)});
}
