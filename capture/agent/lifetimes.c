#include "capture/agent/lifetimes.h"

#include "capture/agent/context.h"

enum {
    MAX_DEVICES = 256
};

/* How often each context was attached, beyond the reference that creating it gave. */
static pthread_mutex_t attachments_lock = PTHREAD_MUTEX_INITIALIZER;
static struct kt_map attachments;

bool kt_before_context_destroy(CUcontext context)
{
    if (!kt_agent.active || !context)
        return true;
    pthread_mutex_lock(&attachments_lock);
    kt_map_set(&attachments, (uintptr_t)context, 0);
    pthread_mutex_unlock(&attachments_lock);
    kt_context_end(context);
    return true;
}

bool kt_before_green_context_destroy(CUgreenCtx green)
{
    CUcontext context;
    if (kt_agent.active && kt_driver.cuCtxFromGreenCtx(&context, green) == CUDA_SUCCESS)
        kt_context_end(context);
    return true;
}

bool kt_before_primary_reset(CUdevice device)
{
    if (kt_agent.active)
        kt_context_end_primary(device);
    return true;
}

bool kt_count_primary_reference(CUdevice device, int change)
{
    static atomic_int references[MAX_DEVICES];
    if (device < 0 || device >= MAX_DEVICES)
        return true;
    if (atomic_fetch_add(&references[device], change) == 1 && change < 0)
        kt_before_primary_reset(device);
    return true;
}

bool kt_count_attachment(CUcontext context, int change)
{
    pthread_mutex_lock(&attachments_lock);
    uint32_t count = kt_map_get(&attachments, (uintptr_t)context);
    if (count == KT_NONE)
        count = 0;
    bool is_last = change < 0 && !count;
    if (!is_last)
        kt_map_set(&attachments, (uintptr_t)context, count + (uint32_t)change);
    pthread_mutex_unlock(&attachments_lock);
    if (is_last)
        kt_before_context_destroy(context);
    return true;
}
