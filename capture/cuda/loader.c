#include "capture/cuda/loader.h"

#include <dlfcn.h>
#include <string.h>

const char *kt_api_bind(void *library, const char *const *names, void *table)
{
    for (size_t i = 0; names[i]; i++) {
        void *function = dlsym(library, names[i]);
        if (!function)
            return names[i];
        memcpy((char *)table + i * sizeof function, &function, sizeof function);
    }
    return NULL;
}

bool kt_driver_bind(const char *library, const char *const *names, void *table,
                    struct kt_error *error)
{
    void *handle = dlopen(library, RTLD_LAZY);
    if (!handle)
        return kt_fail(error, "this machine has no NVIDIA driver (%s did not load)", library);
    const char *missing = kt_api_bind(handle, names, table);
    if (missing)
        return kt_fail(error, "the driver lacks %s; ktrace needs a driver for CUDA 12.4 or later",
                       missing);
    return true;
}

bool kt_basic_driver_load(struct kt_basic_driver *driver, struct kt_error *error)
{
    static const char *const names[] = {"cuDriverGetVersion",
                                        "cuGetErrorString",
                                        "cuInit",
                                        "cuDeviceGetCount",
                                        "cuDeviceGetName",
                                        "cuDeviceGetAttribute",
                                        "cuDevicePrimaryCtxRetain",
                                        "cuDevicePrimaryCtxRelease_v2",
                                        "cuCtxSetCurrent",
                                        "cuModuleLoadData",
                                        "cuModuleGetFunction",
                                        "cuModuleGetGlobal_v2",
                                        "cuLaunchKernel",
                                        "cuMemcpyDtoH_v2",
                                        NULL};
    _Static_assert(sizeof names == sizeof *driver + sizeof *names, "a name for each call");
    return kt_driver_bind(KT_DRIVER_LIBRARY, names, driver, error);
}
