// A program of the driver API. Its kernels come from the cubin of this file, which lies beside it.
#include "scenario.cuh"
#include <cuda.h>
#include <string>

#define DRIVER(call) REQUIRE((call) == CUDA_SUCCESS)

extern "C" __global__ void numbered(int number)
{
    KTRACE_KERNEL();
    KTRACE_MARK("number", number);
}

extern "C" __global__ void meet(int side, volatile int *flags)
{
    KTRACE_KERNEL();
    flags[side] = 1;
    while (!flags[1 - side]) {
    }
    KTRACE_MARK("number", side);
}

static std::string cubin;

static CUcontext new_context()
{
    CUcontext context;
#if CUDA_VERSION >= 13000
    DRIVER(cuCtxCreate(&context, nullptr, 0, 0));
#else
    DRIVER(cuCtxCreate(&context, 0, 0));
#endif
    return context;
}

static CUmodule launch_from_module(const char *name, int number, void *flags = nullptr)
{
    CUmodule module;
    CUfunction function;
    void *arguments[] = {&number, &flags};
    DRIVER(cuModuleLoad(&module, cubin.c_str()));
    DRIVER(cuModuleGetFunction(&function, module, name));
    DRIVER(cuLaunchKernel(function, 1, 1, 1, 32, 1, 1, 0, nullptr, arguments, nullptr));
    return module;
}

static CUlibrary launch_from_library(int number)
{
    CUlibrary library;
    CUkernel kernel;
    void *arguments[] = {&number};
    DRIVER(
        cuLibraryLoadFromFile(&library, cubin.c_str(), nullptr, nullptr, 0, nullptr, nullptr, 0));
    DRIVER(cuLibraryGetKernel(&kernel, library, "numbered"));
    CUlaunchConfig config = {2, 1, 1, 64, 1, 1};
    DRIVER(cuLaunchKernelEx(&config, (CUfunction)kernel, arguments, nullptr));
    return library;
}

static void reloads()
{
    CUcontext context = new_context();
    for (int number = 0; number < 6; number += 2) {
        CUmodule module = launch_from_module("numbered", number);
        CUlibrary library = launch_from_library(number + 1);
        DRIVER(cuCtxSynchronize());
        DRIVER(cuModuleUnload(module));
        DRIVER(cuLibraryUnload(library));
    }
    DRIVER(cuCtxDestroy(context));
}

// The second context is set up while the first one's kernel already waits for it.
static void two_contexts()
{
    CUcontext contexts[] = {new_context(), new_context()};
    void *flags;
    DRIVER(cuMemHostAlloc(&flags, 8, CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP));
    memset(flags, 0, 8);
    for (int side = 0; side < 2; side++) {
        DRIVER(cuCtxSetCurrent(contexts[side]));
        launch_from_module("meet", side, flags);
    }
    for (CUcontext context : contexts) {
        DRIVER(cuCtxSetCurrent(context));
        DRIVER(cuCtxSynchronize());
    }
}

int main(int count, char **words)
{
    cubin = std::string(words[0]) + ".cubin";
    DRIVER(cuInit(0));
    REQUIRE(count == 2);
    strcmp(words[1], "reloads") == 0 ? reloads() : two_contexts();
}
