/* The mock driver's modules and kernels.
 *
 * Its own module always loads. Any other does only if MOCK_LOADS is set, and is then that of
 * "bare". Such a load prints whether the image has probes; MOCK_LOADS=plain refuses one that has.
 */
#include "tests/mock/mock.h"

#include "base/array.h"
#include "capture/include/ktrace_symbols.h"
#include "capture/patch/twins.h"
#include "capture/ptx/parameters.h"
#include "formats/cubin/image.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* NOLINTBEGIN(misc-unused-parameters) */

#define WORD_OF(mangled) KTRACE_VARIABLE_PREFIX mangled KTRACE_HANDOVER_SUFFIX

/* Release 1's symbols are spelt out, since programs that were built with it keep them. */
static struct CUmod_st plain,
    annotated = {.control_symbol = KTRACE_CONTROL_SYMBOL, .control = &mock_control},
    release1 = {.control_symbol = "_ZZN6ktrace7controlEvE17ktrace_control_v1",
                .control = &mock_release1_control};

static struct CUfunc_st kernels[] = {
    {.name = "bare", .module = &plain},
    {"cublas_gemm", &plain, .step = mock_run_unseen},
    {"streaming", &plain, .step = mock_run_unseen},
    {"numbered", &annotated, WORD_OF("8numbered"), .step = mock_run_annotated},
    {"crowded", &annotated, WORD_OF("7crowded"), .step = mock_run_annotated},
    {"old", &release1, "_ZZZ3oldEN13ktrace_kernel3rowEvE3row", .step = mock_run_release1},
};

static bool declares_handover(const char *ptx, const char *kernel)
{
    const char *list = strstr(ptx, kernel);
    return list &&
           memmem(list, strcspn(list, ")"), KT_PTX_ROOM_PARAMETER, strlen(KT_PTX_ROOM_PARAMETER));
}

static CUresult load_own(CUmodule *module, const char *ptx)
{
    for (CUfunction kernel = kernels; kernel < kernels + KT_COUNT(kernels); kernel++)
        if (kernel->module == &annotated)
            kernel->takes_handover = declares_handover(ptx, kernel->name);
    *module = &annotated;
    return CUDA_SUCCESS;
}

static CUresult load_other(CUmodule *module, bool has_probes)
{
    const char *mode = getenv("MOCK_LOADS");
    if (!mode || (has_probes && strcmp(mode, "plain") == 0))
        return CUDA_ERROR_NOT_SUPPORTED;
    puts(has_probes ? "with probes" : "plain");
    *module = &plain;
    return CUDA_SUCCESS;
}

CUresult cuModuleLoadData(CUmodule *module, const void *bytes)
{
    if (strncmp(bytes, MOCK_MODULE_TITLE, strlen(MOCK_MODULE_TITLE)) == 0)
        return load_own(module, bytes);
    struct kt_image image = kt_image_at(bytes);
    if (strncmp(bytes, ".version", strlen(".version")) == 0)
        mock_use_compiler();
    if (mock_load_twinned(module, image))
        return CUDA_SUCCESS;
    if (memmem(image.bytes, image.size, KT_TWINS_SECTION, sizeof KT_TWINS_SECTION))
        puts("patched");
    return load_other(module, memmem(image.bytes, image.size, KTRACE_CONTROL_SYMBOL,
                                     strlen(KTRACE_CONTROL_SYMBOL)));
}

CUresult cuModuleLoadDataEx(CUmodule *module, const void *bytes, unsigned jit_count,
                            CUjit_option *jit, void **jit_values)
{
    return cuModuleLoadData(module, bytes);
}

CUresult cuModuleLoad(CUmodule *module, const char *path)
{
    return load_other(module, false);
}

/* Its kernels go on working, as if it had been loaded again. */
CUresult cuModuleUnload(CUmodule module)
{
    return CUDA_SUCCESS;
}

CUresult cuLibraryLoadData(CUlibrary *library, const void *bytes, CUjit_option *jit,
                           void **jit_values, unsigned jit_count, CUlibraryOption *options,
                           void **values, unsigned count)
{
    return cuModuleLoadData((CUmodule *)library, bytes);
}

/* Any module gives any kernel, but for those of twins.c. */
CUresult cuModuleGetFunction(CUfunction *kernel, CUmodule module, const char *name)
{
    if (module->twin) {
        *kernel = strcmp(name, module->twin->name) == 0 ? module->twin : module->kernel;
        return CUDA_SUCCESS;
    }
    for (*kernel = kernels; *kernel < kernels + KT_COUNT(kernels); ++*kernel)
        if (strcmp((*kernel)->name, name) == 0)
            return CUDA_SUCCESS;
    return CUDA_ERROR_NOT_FOUND;
}

CUresult cuModuleGetGlobal(CUdeviceptr *address, size_t *size, CUmodule module, const char *name)
{
    *address = 0;
    if (!module->control_symbol)
        return CUDA_ERROR_NOT_FOUND;
    if (strcmp(name, module->control_symbol) == 0)
        *address = (CUdeviceptr)module->control;
    if (module->table && strstr(name, KTRACE_SITES_SUFFIX))
        *address = (CUdeviceptr)module->table;
    if (size)
        *size = 0;
    for (CUfunction kernel = kernels; kernel < kernels + KT_COUNT(kernels); kernel++)
        if (kernel->module == module && strcmp(name, kernel->word_symbol) == 0)
            *address = (CUdeviceptr)&kernel->word;
    return *address ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}

CUresult cuFuncGetModule(CUmodule *module, CUfunction kernel)
{
    *module = kernel->module;
    return CUDA_SUCCESS;
}

CUresult cuFuncGetName(const char **name, CUfunction kernel)
{
    *name = kernel->name;
    return CUDA_SUCCESS;
}

CUresult cuFuncGetParamInfo(CUfunction kernel, size_t ordinal, size_t *offset, size_t *size)
{
    if (!kernel->step || ordinal > kernel->takes_handover)
        return CUDA_ERROR_INVALID_VALUE;
    *offset = ordinal ? offsetof(struct mock_parameters, handover) : 0;
    *size = ordinal ? KT_ROOM_PARAMETER_SIZE : sizeof(struct mock_job);
    return CUDA_SUCCESS;
}

struct mock_launch mock_launch_of(CUfunction kernel, unsigned blocks, unsigned threads,
                                  void **arguments)
{
    struct mock_launch launch = {.kernel = kernel, .blocks = blocks, .block_warps = threads / 32};
    memcpy(&launch.parameters.job, arguments[0], sizeof launch.parameters.job);
    if (kernel->takes_handover)
        memcpy(&launch.parameters.handover, arguments[1], sizeof launch.parameters.handover);
    return launch;
}

CUresult cuLaunchKernel(CUfunction kernel, unsigned gx, unsigned gy, unsigned gz, unsigned bx,
                        unsigned by, unsigned bz, unsigned shared, CUstream stream,
                        void **arguments, void **extra)
{
    if (!kernel->step)
        return CUDA_SUCCESS;
    if (!gx || !bx || bx > 1024)
        return CUDA_ERROR_INVALID_VALUE;
    struct mock_launch launch = mock_launch_of(kernel, gx, bx, arguments);
    return mock_enqueue_launch(stream, &launch);
}

/* NOLINTEND(misc-unused-parameters) */
