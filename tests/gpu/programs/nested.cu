// A kernel that the host launches, and that launches itself from the device.
#include "scenario.cuh"

__global__ void nest(int number, int *total)
{
    KTRACE_KERNEL();
    KTRACE_MARK("number", number);
    if (threadIdx.x != 0)
        return;
    atomicAdd(total, number);
    if (number < 3)
        nest<<<1, 64>>>(number + 1, total);
}

int main()
{
    int *total = to_device(std::vector<int>(1));
    nest<<<1, 32>>>(1, total);
    CHECK(cudaDeviceSynchronize());
    REQUIRE(to_host(total, 1)[0] == 6);
}
