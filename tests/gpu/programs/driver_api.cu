// A program of the driver API. Its kernels come from the cubin of this file, which lies beside it.
#include "scenario.cuh"
#include <cuda.h>
#include <fstream>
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

// The driver's compiler starts after the first launch, and the context lasts until the exit.
static void compiles_late()
{
    CUmodule module;
    new_context();
    launch_from_module("numbered", 0);
    DRIVER(cuModuleLoadData(&module, ".version 8.0\n.target sm_75\n.address_size 64\n"
                                     ".visible .entry late() { ret; }\n"));
}

// Loads the PTX in a file, and launches its kernel `bare` three times, with 1 to 3 blocks.
static void launch_ptx(const char *path)
{
    std::string text;
    std::ifstream file(path);
    REQUIRE(!std::getline(file, text, '\0').fail());

    CUmodule module;
    CUfunction function;
    new_context();
    DRIVER(cuModuleLoadData(&module, text.c_str()));
    DRIVER(cuModuleGetFunction(&function, module, "bare"));
    for (unsigned blocks = 1; blocks <= 3; blocks++) {
        void *arguments[] = {&blocks};
        DRIVER(cuLaunchKernel(function, blocks, 1, 1, 64, 1, 1, 0, nullptr, arguments, nullptr));
    }
    DRIVER(cuCtxSynchronize());
}

int main(int count, char **words)
{
    cubin = std::string(words[0]) + ".cubin";
    DRIVER(cuInit(0));
    REQUIRE(count == 2);
    if (strcmp(words[1], "reloads") == 0)
        reloads();
    else if (strcmp(words[1], "two_contexts") == 0)
        two_contexts();
    else if (strcmp(words[1], "compiles_late") == 0)
        compiles_late();
    else
        launch_ptx(words[1]);
}
