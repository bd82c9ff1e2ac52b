#include "capture/agent/sampling/cupti.h"

#include "base/toolkit.h"

#include <dlfcn.h>

static uint32_t version;

bool kt_sampler_bind(const char *const *names, void *table, const char *needs,
                     struct kt_sampler_failure *failure)
{
    failure->is_of_both = true;
    bool is_loaded = kt_cupti.cuptiUnsubscribe != NULL;
    if (!is_loaded && !kt_cupti_load(&failure->error))
        return false;
    if (!kt_sampler_check(kt_cupti_try_claim(), failure))
        return false;

    failure->is_of_both = false;
    void *library = kt_toolkit_open_any("libcupti");
    __typeof__(cuptiGetVersion) *get_version =
        (__typeof__(get_version))dlsym(library, "cuptiGetVersion");
    if (get_version)
        get_version(&version);
    if (kt_api_bind(library, names, table))
        return kt_fail(&failure->error, "the program's CUPTI is older than CUDA %s", needs);
    return true;
}

uint32_t kt_sampler_cupti_version(void)
{
    return version;
}

bool kt_sampler_check(CUptiResult result, struct kt_sampler_failure *failure)
{
    struct kt_error *error = &failure->error;
    switch (result) {
    case CUPTI_ERROR_INSUFFICIENT_PRIVILEGES:
    case CUPTI_ERROR_VIRTUALIZED_DEVICE_INSUFFICIENT_PRIVILEGES:
        failure->is_of_both = true;
        return kt_fail(error, "this user may not read the GPU's counters (ERR_NVGPUCTRPERM); "
                              "run as root, or load the driver with "
                              "NVreg_RestrictProfilingToAdminUsers=0");
    case CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED:
        failure->is_of_both = true;
        break;
    case CUPTI_ERROR_HARDWARE_BUSY:
        failure->is_of_both = true;
        return kt_fail(error, "another tool has the GPU's counters, such as DCGM or Nsight");
    case CUPTI_ERROR_NOT_SUPPORTED:
        return kt_fail(error, "this GPU or its driver does not support that");
    default:
        break;
    }
    return kt_cupti_check(result, error);
}
