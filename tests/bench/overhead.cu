// Times kernels with and without annotations, in turns.
#include "tests/bench/overhead.h"
#include "tests/gpu/programs/scenario.cuh"
#include <algorithm>
#include <chrono>
#include <cublas_v2.h>
#include <functional>
#include <unistd.h>

using Launch = std::function<void()>;

static const Workloads plain = plain_workloads(), traced = traced_workloads();

static double median(std::vector<double> values)
{
    std::sort(values.begin(), values.end());
    return values[values.size() / 2];
}

// Microseconds a launch for each contender. Each runs untimed before its batch, so that
// its code is cached and the batch is queued in time. A capture holds a launch that finds
// the buffer full, and the events would time that too. So a first launch shows what room the kernel
// needs, and the pause lets the drain catch up.
static std::vector<double> race(std::vector<Launch> contenders, int rounds, int batch, int pause_ms)
{
    for (const Launch &launch : contenders)
        launch();
    CHECK(cudaDeviceSynchronize());

    cudaEvent_t start, stop;
    CHECK(cudaEventCreate(&start));
    CHECK(cudaEventCreate(&stop));
    std::vector<std::vector<double>> times(contenders.size());
    for (int round = 0; round < rounds; round++) {
        for (size_t i = 0; i < contenders.size(); i++) {
            usleep(1000 * pause_ms);
            for (int launch = 0; launch < (batch + 1) / 2; launch++)
                contenders[i]();
            CHECK(cudaEventRecord(start));
            for (int launch = 0; launch < batch; launch++)
                contenders[i]();
            CHECK(cudaEventRecord(stop));
            CHECK(cudaEventSynchronize(stop));
            float ms;
            CHECK(cudaEventElapsedTime(&ms, start, stop));
            times[i].push_back(1000.0 * ms / batch);
        }
    }
    std::vector<double> medians(times.size());
    std::transform(times.begin(), times.end(), medians.begin(), median);
    return medians;
}

static void print_resources(const char *name, const void *without, const void *with)
{
    cudaFuncAttributes a, b;
    CHECK(cudaFuncGetAttributes(&a, without));
    CHECK(cudaFuncGetAttributes(&b, with));
    printf("%s: registers %d -> %d, local bytes %zu -> %zu, static shared bytes %zu -> %zu\n", name,
           a.numRegs, b.numRegs, a.localSizeBytes, b.localSizeBytes, a.sharedSizeBytes,
           b.sharedSizeBytes);
}

static void gemm()
{
    const int size = 4096;
    __nv_bfloat16 *a = to_device(random_values<__nv_bfloat16>(size * size, 1)),
                  *b = to_device(random_values<__nv_bfloat16>(size * size, 2));
    __nv_bfloat16 *c = poisoned<__nv_bfloat16>(size * size);
    float one = 1, zero = 0;
    cublasHandle_t library;
    REQUIRE(cublasCreate(&library) == 0);
    auto cublas = [&] {
        REQUIRE(cublasGemmEx(library, CUBLAS_OP_T, CUBLAS_OP_N, size, size, size, &one, b,
                             CUDA_R_16BF, size, a, CUDA_R_16BF, size, &zero, c, CUDA_R_16BF, size,
                             CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT) == 0);
    };
    std::vector<double> us =
        race({[&] { plain.gemm(a, b, c, size); }, [&] { traced.gemm(a, b, c, size); }, cublas}, 7,
             4, 50);
    printf("gemm: plain %.1f us (%.0f%% of cuBLAS's speed), annotated %.1f us: %+.2f%%\n", us[0],
           100 * us[2] / us[0], us[1], 100 * (us[1] / us[0] - 1));
}

// The mean over the SMs of the slowest warp's cycles from one event to the next.
static double chain_cycles(const Workloads &workloads, int warps)
{
    const int turns = 2000;
    int blocks;
    CHECK(cudaDeviceGetAttribute(&blocks, cudaDevAttrMultiProcessorCount, 0));
    static float *out = poisoned<float>(blocks * 1024);
    static long long *cycles = poisoned<long long>(blocks * 32);
    std::vector<double> runs;
    for (int run = 0; run < 3; run++) {
        workloads.chain(blocks, warps, turns, out, cycles);
        std::vector<long long> took = to_host(cycles, blocks * 32);
        double sum = 0;
        for (int block = 0; block < blocks; block++)
            sum += *std::max_element(&took[block * 32], &took[block * 32] + warps);
        runs.push_back(sum / blocks / (2 * turns));
        usleep(100000);
    }
    return median(runs);
}

static void chain()
{
    for (int warps : {1, 16})
        printf("chain: %.1f cycles an event at %d warps an SM\n",
               chain_cycles(traced, warps) - chain_cycles(plain, warps), warps);
}

// Launches each kernel too, since markers become probes only in a capture.
static void registers()
{
    const int size = 2048;
    __nv_bfloat16 *matrices = poisoned<__nv_bfloat16>(2 * size * size);
    float *values = poisoned<float>(HEAVY_FLOATS);
    print_resources("gemm", plain.gemm_kernel, traced.gemm_kernel);
    print_resources("chain", plain.chain_kernel, traced.chain_kernel);
    print_resources("heavy", plain.heavy_kernel, traced.heavy_kernel);
    traced.gemm(matrices, matrices, matrices + size * size, size);
    traced.chain(1, 1, 1, values, poisoned<long long>(1));
    traced.heavy(values);
}

static void warps()
{
    const int count = 1 << 21;
    float *values = to_device(std::vector<float>(count * 32));
    std::vector<double> us = race(
        {[&] { plain.elementwise(values, count); }, [&] { traced.elementwise(values, count); }}, 3,
        1, 300);
    printf("warps: plain %.0f us, annotated %.0f us: %.2fx\n", us[0], us[1], us[1] / us[0]);
}

static void launches()
{
    const int count = 20000;
    float *values = to_device(std::vector<float>(32));
    for (const Workloads *workloads : {&plain, &traced}) {
        std::vector<double> runs;
        for (int run = 0; run < 5; run++) {
            auto start = std::chrono::steady_clock::now();
            for (int launch = 0; launch < count; launch++)
                workloads->elementwise(values, 1);
            CHECK(cudaDeviceSynchronize());
            runs.push_back(
                std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start)
                    .count() /
                count);
        }
        printf("launches: %s %.2f us each\n", workloads == &plain ? "plain" : "annotated",
               median(runs));
    }
}

int main(int count, char **words)
{
    return run_scenario(count, words,
                        {SCENARIO(gemm), SCENARIO(chain), SCENARIO(registers), SCENARIO(warps),
                         SCENARIO(launches)});
}
