// Included ahead of a program, this prints a hash of all that it copies back from the GPU.
#pragma once

#include <cstdio>
#include <cuda_runtime.h>

inline cudaError_t copy_and_digest(void *to, const void *from, size_t size, cudaMemcpyKind kind)
{
    cudaError_t status = cudaMemcpy(to, from, size, kind);
    if (kind == cudaMemcpyDeviceToHost) {
        unsigned long long digest = 0;
        for (size_t i = 0; i < size; i++)
            digest = digest * 1099511628211 + ((const unsigned char *)to)[i];
        printf("digest %016llx\n", digest);
    }
    return status;
}

#define cudaMemcpy copy_and_digest
