#include "capture/cuda/driver.h"

#include <dlfcn.h>
#include <string.h>

struct kt_driver kt_driver;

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

bool kt_driver_load(const char *library, struct kt_error *error)
{
    static const char *const names[] = {KT_DRIVER_CALLS(KT_API_NAME) NULL};
    void *handle = dlopen(library, RTLD_LAZY);
    if (!handle)
        return kt_fail(error, "this machine has no NVIDIA driver (%s did not load)", library);
    const char *missing = kt_api_bind(handle, names, &kt_driver);
    if (missing)
        return kt_fail(error, "the driver lacks %s; ktrace needs a driver for CUDA 12.4 or later",
                       missing);
    return true;
}

bool kt_driver_check(CUresult result, const char *call, struct kt_error *error)
{
    if (result == CUDA_SUCCESS)
        return true;
    const char *words = NULL;
    kt_driver.cuGetErrorString(result, &words);
    return kt_fail(error, "%s (%s, error %d)", words ? words : "unknown error", call, (int)result);
}
