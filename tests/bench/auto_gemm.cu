// Times two copies of the Hopper GEMM in turn. Under `ktrace capture --auto --kernel traced_gemm`,
// the ratio is what the probes cost. The file is compiled once for each copy.
#include <algorithm>
#include <unistd.h>

#ifdef TRACED_COPY
#define hopper_gemm traced_gemm
#endif
#include "kernels/examples/hopper_gemm.cuh"

void launch_traced_copy(const bf16 *a, const bf16 *b, bf16 *c, int size);

#ifdef TRACED_COPY
void launch_traced_copy(const bf16 *a, const bf16 *b, bf16 *c, int size)
{
    launch_hopper_gemm(a, b, c, size);
}
#else
constexpr int SIZE = 4096, ROUNDS = 21, LAUNCHES = 2;

// The first launch keeps the GPU busy while the others are queued.
template <class Launch> static float microseconds(Launch launch, const bf16 *in, bf16 *out)
{
    cudaEvent_t start, end;
    CHECK(cudaEventCreate(&start));
    CHECK(cudaEventCreate(&end));
    launch_hopper_gemm(in, in, out, SIZE);
    CHECK(cudaEventRecord(start));
    for (int i = 0; i < LAUNCHES; i++)
        launch(in, in, out, SIZE);
    CHECK(cudaEventRecord(end));
    CHECK(cudaEventSynchronize(end));
    float milliseconds;
    CHECK(cudaEventElapsedTime(&milliseconds, start, end));
    usleep(15000);
    return milliseconds * 1000 / LAUNCHES;
}

int main()
{
    bf16 *in = to_device(random_values<bf16>(SIZE * SIZE, 1)), *out = poisoned<bf16>(SIZE * SIZE);
    std::vector<float> plain, traced;
    for (int round = 0; round < ROUNDS; round++) {
        plain.push_back(microseconds(launch_hopper_gemm, in, out));
        traced.push_back(microseconds(launch_traced_copy, in, out));
    }
    std::sort(plain.begin(), plain.end());
    std::sort(traced.begin(), traced.end());
    printf("Hopper GEMM: %.1f us, traced %.1f us, %+.2f%%\n", plain[ROUNDS / 2], traced[ROUNDS / 2],
           100 * (traced[ROUNDS / 2] / plain[ROUNDS / 2] - 1));
}
#endif
