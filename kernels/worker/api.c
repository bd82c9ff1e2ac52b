#include "kernels/worker/api.h"

#include <dlfcn.h>
#include <string.h>

struct kt_cuda kt_cuda;

bool kt_api_bind(void *library, const char *title, const char *const *names, void *table,
                 struct kt_error *error)
{
    for (size_t i = 0; names[i]; i++) {
        void *function = dlsym(library, names[i]);
        if (!function)
            return kt_fail(error,
                           "%s lacks %s; it is older than the toolkit that ktrace was built with",
                           title, names[i]);
        memcpy((char *)table + i * sizeof function, &function, sizeof function);
    }
    return true;
}

bool kt_cuda_load(struct kt_error *error)
{
    static const char *const names[] = {KT_WORKER_CALLS(KT_API_NAME) NULL};
    void *library = dlopen("libcuda.so.1", RTLD_LAZY);
    if (!library)
        return kt_fail(error, "this machine has no NVIDIA driver (libcuda.so.1 did not load); "
                              "--dry-run compiles without one");
    return kt_api_bind(library, "the driver", names, &kt_cuda, error);
}

bool kt_cuda_check(CUresult result, const char *call, struct kt_error *error)
{
    if (result == CUDA_SUCCESS)
        return true;
    const char *words = NULL;
    kt_cuda.cuGetErrorString(result, &words);
    return kt_fail(error, "%s (%s, error %d)", words ? words : "unknown error", call, (int)result);
}
