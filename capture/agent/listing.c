#include "capture/agent/listing.h"

#include "base/text.h"
#include "capture/agent/agent.h"
#include "model/trace.h"

#include <stdlib.h>
#include <string.h>

static CUresult count_all(struct kt_listed listed, unsigned *count)
{
    if (listed.module)
        return kt_driver.cuModuleGetFunctionCount(count, listed.module);
    return kt_driver.cuLibraryGetKernelCount(count, listed.library);
}

static CUresult list_all(struct kt_listed listed, void **handles, unsigned count)
{
    if (listed.module)
        return kt_driver.cuModuleEnumerateFunctions((CUfunction *)handles, count, listed.module);
    return kt_driver.cuLibraryEnumerateKernels((CUkernel *)handles, count, listed.library);
}

static bool is_twin(struct kt_listed listed, void *handle)
{
    const char *name = NULL;
    if (listed.module)
        kt_driver.cuFuncGetName(&name, handle);
    else
        kt_driver.cuKernelGetName(&name, handle);
    return name && kt_text_ends_with(name, KT_TWIN_SUFFIX);
}

bool kt_listing_without_twins(struct kt_listed listed, void *handles, unsigned room,
                              unsigned *count, CUresult *result)
{
    unsigned total = 0, kept = 0;
    if (!kt_agent_has_driver() || (!handles && !count) || count_all(listed, &total) != CUDA_SUCCESS)
        return false;
    void **all = calloc((size_t)total + 1, sizeof *all);
    if (!all || list_all(listed, all, total) != CUDA_SUCCESS)
        total = 0;
    for (unsigned i = 0; i < total; i++)
        if (!is_twin(listed, all[i]))
            all[kept++] = all[i];
    if (kept < total && handles)
        memcpy(handles, (void *)all, KT_MIN(kept, room) * sizeof *all);
    if (kept < total && count)
        *count = kept;
    free((void *)all);
    *result = CUDA_SUCCESS;
    return kept < total;
}
