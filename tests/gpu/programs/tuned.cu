// Calls the launcher of a tuned kernels/specs/gemm.json, as a user's program would.   tuned LIBRARY
#include "kernels/examples/example.cuh"

#include <dlfcn.h>

constexpr int SIZE = 1024;

int main(int count, char **words)
{
    void *library = count > 1 ? dlopen(words[1], RTLD_NOW) : nullptr;
    auto call =
        (int (*)(void *, void *, void *, cudaStream_t))(library ? dlsym(library, "call") : nullptr);
    if (!call)
        return report(count > 1 ? dlerror() : "no library", false);
    std::vector<float> a = random_values<float>(SIZE * SIZE, 1),
                       b = random_values<float>(SIZE * SIZE, 2);
    float *c = poisoned<float>(SIZE * SIZE);
    bool launched = call(to_device(a), to_device(b), c, nullptr) == 0;
    return report("tuned", launched && is_product(a, b, to_host(c, SIZE * SIZE), SIZE, 1e-3));
}
