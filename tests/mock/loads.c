/* The mock driver's load calls, which work only if MOCK_LOADS is set. They print whether an image
 * has probes; with MOCK_LOADS=plain they refuse one that has. Any module is that of "bare". */
#pragma GCC visibility push(default)
#include <cuda.h>
#pragma GCC visibility pop

#include "capture/include/ktrace_symbols.h"
#include "formats/cubin/image.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* NOLINTBEGIN(misc-unused-parameters) */

static CUresult load(void *handle, bool has_probes)
{
    const char *mode = getenv("MOCK_LOADS");
    if (!mode || (has_probes && strcmp(mode, "plain") == 0))
        return CUDA_ERROR_NOT_SUPPORTED;
    puts(has_probes ? "with probes" : "plain");
    return cuModuleGetFunction(handle, NULL, "bare");
}

CUresult cuModuleLoadData(CUmodule *module, const void *bytes)
{
    struct kt_image image = kt_image_at(bytes);
    return load(module, memmem(image.bytes, image.size, KTRACE_CONTROL_SYMBOL,
                               strlen(KTRACE_CONTROL_SYMBOL)));
}

CUresult cuModuleLoadDataEx(CUmodule *module, const void *bytes, unsigned jit_count,
                            CUjit_option *jit, void **jit_values)
{
    return cuModuleLoadData(module, bytes);
}

CUresult cuModuleLoad(CUmodule *module, const char *path)
{
    return load(module, false);
}

CUresult cuLibraryLoadData(CUlibrary *library, const void *bytes, CUjit_option *jit,
                           void **jit_values, unsigned jit_count, CUlibraryOption *options,
                           void **values, unsigned count)
{
    return cuModuleLoadData((CUmodule *)library, bytes);
}

/* NOLINTEND(misc-unused-parameters) */
