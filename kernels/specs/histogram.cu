// Counts bytes. With ATOMIC false it has a race: threads lose each other's counts.
__global__ void histogram(const unsigned char *bytes, unsigned *counts)
{
    unsigned *count = &counts[bytes[blockIdx.x * blockDim.x + threadIdx.x]];
    if (ATOMIC)
        atomicAdd(count, 1);
    else
        ++*count;
}
