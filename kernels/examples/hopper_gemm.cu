// Runs the Hopper GEMM and checks it.   hopper_gemm [SIZE [LAUNCHES]]
#include "hopper_gemm.cuh"

int main(int count, char **words)
{
    int size = count > 1 ? atoi(words[1]) : 4096, launches = count > 2 ? atoi(words[2]) : 3;
    if (size <= 0 || size % 2048 || size > 16384 || launches <= 0) {
        fputs("usage: hopper_gemm [SIZE [LAUNCHES]], with a multiple of 2048 up to 16384\n",
              stderr);
        return 2;
    }
    size_t elements = size_t(size) * size;
    std::vector<bf16> a = random_values<bf16>(elements, 1), b = random_values<bf16>(elements, 2);
    bf16 *device_a = to_device(a), *device_b = to_device(b), *device_c = poisoned<bf16>(elements);
    for (int launch = 0; launch < launches; launch++)
        launch_hopper_gemm(device_a, device_b, device_c, size);
    return report("hopper_gemm", is_product(a, b, to_host(device_c, elements), size, 1e-2));
}
