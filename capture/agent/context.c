#include "capture/agent/context.h"

#include "base/text.h"
#include "capture/agent/timeline.h"

#include <errno.h>
#include <stdlib.h>

#define LARGEST_DEFAULT_BUFFER (UINT64_C(4) << 30)
#define SMALLEST_BUFFER (UINT64_C(64) << 10)

/* How long kernels that still run may hold up the end of their context. */
enum {
    PATIENCE_SECONDS = 10
};

atomic_uint kt_handle_generation = 1;

static struct kt_context *contexts;

static struct kt_context *find_context(CUcontext handle)
{
    struct kt_context *context = contexts;
    while (context && (context->has_ended || context->handle != handle))
        context = context->next;
    return context;
}

/* A library has another module in each context, and any thread may unload it. */
static CUmodule module_in(const struct kt_context *context, CUlibrary library)
{
    CUmodule module = NULL;
    CUcontext popped;
    if (kt_driver.cuCtxPushCurrent(context->handle) == CUDA_SUCCESS) {
        kt_driver.cuLibraryGetModule(&module, library);
        kt_driver.cuCtxPopCurrent(&popped);
    }
    return module;
}

bool kt_context_any_holds(CUmodule module, CUlibrary library)
{
    for (const struct kt_context *context = contexts; context; context = context->next) {
        if (context->has_ended || !context->bound_modules.count)
            continue;
        CUmodule there = library ? module_in(context, library) : module;
        if (kt_map_get(&context->bound_modules, (uintptr_t)there) != KT_NONE)
            return true;
    }
    return false;
}

static void *wait_for_kernels(void *handle)
{
    if (kt_driver.cuCtxSetCurrent(handle) == CUDA_SUCCESS)
        kt_driver.cuCtxSynchronize();
    return NULL;
}

/* The wait is another thread's, since a kernel that never ends must not keep the program alive. */
static bool becomes_idle(CUcontext handle)
{
    pthread_t waiter;
    struct kt_error error;
    struct timespec deadline;
    if (!kt_agent_spawn(&waiter, wait_for_kernels, handle, &error))
        return false;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += PATIENCE_SECONDS;
    if (pthread_timedjoin_np(waiter, NULL, &deadline) == 0)
        return true;
    pthread_detach(waiter);
    return false;
}

static void end_context(struct kt_context *context)
{
    if (context->has_ended)
        return;
    context->has_ended = true;
    const char *incomplete = "";
    if (!becomes_idle(context->handle))
        incomplete = "kernels were still running when it ended";
    /* The last to start is the first to finish, so the timeline outlasts the drains. */
    for (size_t i = context->collections.count; i-- > 0;) {
        const struct kt_collection *collection = &context->collections.items[i];
        if (collection->state)
            collection->collector->finish(collection->state, incomplete);
    }
}

static void end_all_contexts(void)
{
    if (!atomic_exchange(&kt_agent.active, false))
        return;
    pthread_mutex_lock(&kt_agent.lock);
    for (struct kt_context *context = contexts; context; context = context->next)
        end_context(context);
    pthread_mutex_unlock(&kt_agent.lock);
}

void kt_context_end(CUcontext handle)
{
    pthread_mutex_lock(&kt_agent.lock);
    struct kt_context *context = find_context(handle);
    if (context)
        end_context(context);
    kt_handle_generation++;
    pthread_mutex_unlock(&kt_agent.lock);
}

void kt_context_end_primary(CUdevice device)
{
    unsigned flags;
    int active = 0;
    CUcontext primary;
    if (kt_driver.cuDevicePrimaryCtxGetState(device, &flags, &active) != CUDA_SUCCESS || !active)
        return;
    if (kt_driver.cuDevicePrimaryCtxRetain(&primary, device) != CUDA_SUCCESS)
        return;
    kt_context_end(primary);
    kt_driver.cuDevicePrimaryCtxRelease(device);
}

static struct kt_collection *find_collection(const struct kt_context *context,
                                             const struct kt_collector *collector)
{
    kt_array_each (collection, &context->collections)
        if (collection->collector == collector)
            return collection;
    return NULL;
}

static void *start_collector(struct kt_context *context, const struct kt_collector *collector,
                             struct kt_error *error)
{
    if (!kt_array_push(&context->collections, (struct kt_collection){collector, NULL}))
        return NULL;
    void *state = collector->start(context, error);
    context->collections.items[context->collections.count - 1].state = state;
    return state;
}

static struct kt_context *add_context(CUcontext handle, struct kt_error *error)
{
    struct kt_context *context = calloc(1, sizeof *context);
    if (!context)
        return NULL;
    if (!KT_CUDA(error, cuCtxGetDevice, &context->device) ||
        !kt_device_new_stream(&context->stream, error)) {
        free(context);
        return NULL;
    }
    context->handle = handle;
    context->next = contexts;
    contexts = context;
    start_collector(context, &kt_timeline_collector, error);
    /* Registered now, this runs before the exit handlers with which the runtime takes CUDA down. */
    atexit(end_all_contexts);
    return context;
}

void *kt_context_collect(CUcontext handle, const struct kt_collector *collector)
{
    struct kt_error error = {"out of memory"};
    struct kt_context *context = find_context(handle);
    if (!context)
        context = add_context(handle, &error);
    const struct kt_collection *known = context ? find_collection(context, collector) : NULL;
    if (known)
        return known->state;
    void *state = context ? start_collector(context, collector, &error) : NULL;
    if (!state)
        kt_agent_warn(&error);
    return state;
}

void *kt_context_find_state(CUcontext handle, const struct kt_collector *collector)
{
    const struct kt_context *context = find_context(handle);
    const struct kt_collection *known = context ? find_collection(context, collector) : NULL;
    return known ? known->state : NULL;
}

CUcontext kt_context_of(CUstream stream)
{
    CUcontext context = NULL;
    if (stream == CU_STREAM_LEGACY || stream == CU_STREAM_PER_THREAD)
        kt_driver.cuCtxGetCurrent(&context);
    else
        kt_driver.cuStreamGetCtx(stream, &context);
    return context;
}

struct kt_visit kt_visit_begin(CUcontext handle)
{
    struct kt_visit visit = {CU_STREAM_CAPTURE_MODE_RELAXED, errno, false};
    kt_driver.cuThreadExchangeStreamCaptureMode(&visit.capture_mode);
    visit.pushed = handle && kt_driver.cuCtxPushCurrent(handle) == CUDA_SUCCESS;
    return visit;
}

void kt_visit_end(struct kt_visit *visit)
{
    CUcontext popped;
    if (visit->pushed)
        kt_driver.cuCtxPopCurrent(&popped);
    kt_driver.cuThreadExchangeStreamCaptureMode(&visit->capture_mode);
    errno = visit->error_number;
}

CUevent kt_context_new_event(CUcontext handle, CUstream stream, unsigned flags)
{
    CUevent event = NULL;
    struct kt_visit visit = kt_visit_begin(handle);
    if (kt_driver.cuEventCreate(&event, flags) != CUDA_SUCCESS) {
        event = NULL;
    } else if (kt_driver.cuEventRecord(event, stream) != CUDA_SUCCESS) {
        kt_driver.cuEventDestroy(event);
        event = NULL;
    }
    kt_visit_end(&visit);
    return event;
}

bool kt_device_write(CUdeviceptr to, const void *from, size_t size, CUstream stream,
                     struct kt_error *error)
{
    if (!KT_CUDA(error, cuMemcpyHtoDAsync, to, from, size, stream))
        return false;
    return KT_CUDA(error, cuStreamSynchronize, stream);
}

bool kt_device_read(void *to, CUdeviceptr from, size_t size, CUstream stream,
                    struct kt_error *error)
{
    if (!KT_CUDA(error, cuMemcpyDtoHAsync, to, from, size, stream))
        return false;
    return KT_CUDA(error, cuStreamSynchronize, stream);
}

bool kt_device_new_stream(CUstream *stream, struct kt_error *error)
{
    int lowest, highest;
    if (!KT_CUDA(error, cuCtxGetStreamPriorityRange, &lowest, &highest))
        return false;
    if (!KT_CUDA(error, cuStreamCreateWithPriority, stream, CU_STREAM_NON_BLOCKING, highest))
        return false;
    kt_timeline_ignore_stream(*stream);
    return true;
}

bool kt_device_buffer_size(uint64_t *size, struct kt_error *error)
{
    size_t free_bytes, total_bytes;
    if (!KT_CUDA(error, cuMemGetInfo, &free_bytes, &total_bytes))
        return false;
    *size = kt_agent.settings.buffer_size;
    if (!*size)
        *size = KT_MIN(free_bytes / 16, LARGEST_DEFAULT_BUFFER);
    *size = KT_MAX(*size, SMALLEST_BUFFER);
    return true;
}

bool kt_device_allocate_buffer(CUdeviceptr *base, uint64_t size, uint64_t extra,
                               struct kt_error *error)
{
    if (KT_CUDA(error, cuMemAlloc, base, size + extra))
        return true;
    return kt_fail_in(error, "no room on the GPU for a buffer of %s (try a smaller --buffer-size)",
                      kt_text_bytes(size).text);
}
