#include "capture/agent/context.h"

#include "capture/agent/drain.h"
#include "capture/agent/timeline.h"

#include <stdlib.h>
#include <string.h>

/* How long kernels that still run may hold up the end of their context. */
enum {
    PATIENCE_SECONDS = 10
};

atomic_uint kt_handle_generation = 1;

static struct kt_context *contexts;

struct kt_context *kt_context_find(CUcontext handle)
{
    struct kt_context *context = contexts;
    while (context && context->handle != handle)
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
    for (const struct kt_context *context = contexts; context; context = context->next)
        if (context->handle && context->bound_modules.count &&
            kt_map_get(&context->bound_modules,
                       (uintptr_t)(library ? module_in(context, library) : module)) != KT_NONE)
            return true;
    return false;
}

struct kt_bound_kernel *kt_context_new_kernel(struct kt_context *context, const char *symbol,
                                              struct kt_error *error)
{
    uint32_t row = context->kernel_count;
    if (row == KTRACE_MAX_KERNELS) {
        kt_error_set(error, "it has more than %d annotated kernels; choose some with --kernel",
                     KTRACE_MAX_KERNELS - 1);
        return NULL;
    }
    struct kt_bound_kernel *kernel = calloc(1, sizeof *kernel);
    if (!kernel || !(kernel->symbol = strdup(symbol))) {
        free(kernel);
        (void)kt_fail_memory(error);
        return NULL;
    }
    kernel->context = context;
    kernel->facts = (struct kt_spool_kernel){row, -1, -1, -1, -1, -1, -1};
    return context->kernels[row] = kernel;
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
    if (context->handle && context->drain)
        kt_drain_finish(context->drain, becomes_idle(context->handle)
                                            ? ""
                                            : "kernels were still running when it ended");
    kt_timeline_flush();
    context->handle = NULL;
    context->drain = NULL;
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
    struct kt_context *context = kt_context_find(handle);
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
    if (kt_driver.cuDevicePrimaryCtxGetState(device, &flags, &active) == CUDA_SUCCESS && active &&
        kt_driver.cuDevicePrimaryCtxRetain(&primary, device) == CUDA_SUCCESS) {
        kt_context_end(primary);
        kt_driver.cuDevicePrimaryCtxRelease(device);
    }
}

/* Row 0 takes the kernels that the agent could not tell apart, so no filter can choose them. */
static bool add_unbound_kernel(struct kt_context *context, struct kt_error *error)
{
    struct kt_bound_kernel *kernel = kt_context_new_kernel(context, "", error);
    if (!kernel)
        return false;
    uint32_t mode =
        *kt_agent.settings.kernel_regex ? KTRACE_MODE_PAUSED : atomic_load(&kt_agent.mode);
    kernel->mode = mode;
    kernel->may_overlap = true;
    context->kernel_count++;
    return kt_arena_write(kt_arena_row(&context->arena, 0), &mode, sizeof mode, context->stream,
                          error);
}

static bool set_up(struct kt_context *context, struct kt_error *error)
{
    /* Registered now, this runs before the exit handlers with which the runtime takes CUDA down. */
    atexit(end_all_contexts);
    return KT_CUDA(error, cuCtxGetDevice, &context->device) &&
           kt_arena_new_stream(&context->stream, error) &&
           kt_arena_create(&context->arena, &kt_agent.settings, context->stream, error) &&
           add_unbound_kernel(context, error) && (context->drain = kt_drain_start(context, error));
}

struct kt_context *kt_context_get(CUcontext handle)
{
    struct kt_error error = {"out of memory"};
    struct kt_context *context = kt_context_find(handle);
    if (!context && (context = calloc(1, sizeof *context))) {
        context->handle = handle;
        context->next = contexts;
        contexts = context;
        context->failed = !set_up(context, &error);
    }
    if (context && !context->failed)
        return context;
    kt_agent_warn(&error);
    return NULL;
}
