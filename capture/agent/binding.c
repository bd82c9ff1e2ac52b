#include "capture/agent/binding.h"

#include "capture/agent/context.h"
#include "capture/agent/images.h"
#include "capture/agent/load_reports.h"
#include "capture/include/ktrace_symbols.h"
#include "capture/ptx/probes.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum {
    CACHE_SIZE = 256
};

struct cached_kernel {
    CUfunction handle;
    CUcontext context;
    unsigned generation;
    struct kt_bound_kernel *kernel; /* NULL: not recorded */
};

/* A kernel that is about to run. */
struct target {
    CUfunction handle, function;
    CUmodule module;
    const char *symbol;
};

static struct kt_map known_kernel_handles;
static atomic_bool anything_bound;

static bool find_global(CUmodule module, const char *symbol, CUdeviceptr *address)
{
    return kt_driver.cuModuleGetGlobal(address, NULL, module, symbol) == CUDA_SUCCESS;
}

static bool find_function(CUfunction handle, CUfunction *function, CUmodule *module)
{
    *function = handle;
    if (kt_map_get(&known_kernel_handles, (uintptr_t)handle) == KT_NONE &&
        kt_driver.cuFuncGetModule(module, handle) == CUDA_SUCCESS)
        return true;
    return kt_driver.cuKernelGetFunction(function, (CUkernel)handle) == CUDA_SUCCESS &&
           kt_driver.cuFuncGetModule(module, *function) == CUDA_SUCCESS;
}

static bool find_row_variable(CUmodule module, const char *symbol, CUdeviceptr *address)
{
    char *name = kt_ptx_row_symbol(symbol);
    bool found = name && find_global(module, name, address);
    free(name);
    return found;
}

static void read_attributes(CUfunction function, struct kt_spool_kernel *facts)
{
    kt_driver.cuFuncGetAttribute(&facts->binary_version, CU_FUNC_ATTRIBUTE_BINARY_VERSION,
                                 function);
    kt_driver.cuFuncGetAttribute(&facts->registers, CU_FUNC_ATTRIBUTE_NUM_REGS, function);
    kt_driver.cuFuncGetAttribute(&facts->static_shared, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES,
                                 function);
    kt_driver.cuFuncGetAttribute(&facts->local, CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES, function);
    kt_driver.cuFuncGetAttribute(&facts->max_threads, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK,
                                 function);
}

static bool bind_module(struct kt_context *context, CUmodule module, CUdeviceptr control,
                        struct kt_error *error)
{
    anything_bound = true;
    return kt_map_get(&context->bound_modules, (uintptr_t)module) != KT_NONE ||
           ((kt_map_set(&context->bound_modules, (uintptr_t)module, 0) || kt_fail_memory(error)) &&
            kt_arena_write(control, &context->arena.control, sizeof context->arena.control,
                           context->stream, error));
}

/* Gives the kernel a row, or tells it not to record. */
static bool bind_kernel(struct kt_context *context, CUfunction function, const char *symbol,
                        CUdeviceptr variable, uint32_t *row, struct kt_error *error)
{
    *row = KTRACE_KERNEL_IGNORED;
    kt_agent_sign(KT_SIGN_ANNOTATED);
    if (kt_agent_wants_kernel(symbol)) {
        kt_agent_sign(KT_SIGN_MATCHED);
        struct kt_bound_kernel *kernel = kt_context_new_kernel(context, symbol, error);
        if (!kernel)
            return false;
        read_attributes(function, &kernel->facts);
        uint32_t mode = atomic_load(&kt_agent.mode);
        atomic_store(&kernel->mode, mode);
        *row = context->kernel_count++;
        if (!kt_arena_write(kt_arena_row(&context->arena, *row), &mode, sizeof mode,
                            context->stream, error))
            return false;
        if (!kt_map_set(&context->row_by_function, (uintptr_t)function, *row))
            return kt_fail_memory(error);
    }
    return kt_arena_write(variable, row, sizeof *row, context->stream, error);
}

/* With -rdc, two static kernels of one name share a variable, and then neither can be told. */
static bool bind_variable(struct kt_context *context, const struct target *target,
                          CUdeviceptr variable, uint32_t *row, struct kt_error *error)
{
    if (kt_map_get(&context->row_by_variable, variable) != KT_NONE) {
        *row = 0;
        return (kt_map_set(&context->row_by_function, (uintptr_t)target->function, 0) ||
                kt_fail_memory(error)) &&
               kt_arena_write(variable, row, sizeof *row, context->stream, error);
    }
    if (!bind_kernel(context, target->function, target->symbol, variable, row, error))
        return false;
    if (*row == KTRACE_KERNEL_IGNORED)
        return true;
    kt_images_keep(target->handle, target->module);
    return kt_map_set(&context->row_by_variable, variable, *row) || kt_fail_memory(error);
}

static struct kt_bound_kernel *bind(CUfunction handle, CUcontext context_handle)
{
    struct target target = {.handle = handle};
    CUdeviceptr control, variable;
    if (!find_function(handle, &target.function, &target.module) ||
        kt_driver.cuFuncGetName(&target.symbol, target.function) != CUDA_SUCCESS)
        return NULL;
    bool has_control = find_global(target.module, KTRACE_CONTROL_SYMBOL, &control);
    bool has_row = has_control && find_row_variable(target.module, target.symbol, &variable);
    kt_load_report_tell(handle, target.module, target.symbol, has_row);
    struct kt_context *context = has_control ? kt_context_get(context_handle) : NULL;
    if (!context)
        return NULL;
    struct kt_error error;
    uint32_t row = kt_map_get(&context->row_by_function, (uintptr_t)target.function);
    bool bound = row != KT_NONE;
    if (!bound) {
        row = *kt_agent.settings.kernel_regex ? KTRACE_KERNEL_IGNORED : 0;
        bound = (!has_row || bind_variable(context, &target, variable, &row, &error)) &&
                bind_module(context, target.module, control, &error);
    }
    if (!bound)
        kt_agent_warn(&error);
    return bound && row != KTRACE_KERNEL_IGNORED ? context->kernels[row] : NULL;
}

/* What the calling thread had before the agent made its own calls. */
struct visit {
    CUstreamCaptureMode capture_mode;
    int error_number;
    bool pushed;
};

/* A stream capture anywhere in the process forbids allocation, unless this thread says otherwise.
 */
static struct visit begin_visit(CUcontext context)
{
    struct visit visit = {CU_STREAM_CAPTURE_MODE_RELAXED, errno, false};
    pthread_mutex_lock(&kt_agent.lock);
    kt_driver.cuThreadExchangeStreamCaptureMode(&visit.capture_mode);
    visit.pushed = kt_driver.cuCtxPushCurrent(context) == CUDA_SUCCESS;
    return visit;
}

static void end_visit(struct visit *visit)
{
    CUcontext popped;
    if (visit->pushed)
        kt_driver.cuCtxPopCurrent(&popped);
    kt_driver.cuThreadExchangeStreamCaptureMode(&visit->capture_mode);
    pthread_mutex_unlock(&kt_agent.lock);
    errno = visit->error_number;
}

static struct kt_bound_kernel *find_kernel(CUfunction handle, CUcontext context)
{
    static _Thread_local struct cached_kernel cache[CACHE_SIZE];
    if (!handle || !context)
        return NULL;
    struct cached_kernel *cached =
        &cache[((uintptr_t)handle ^ (uintptr_t)context) * 0x9e3779b97f4a7c15U >> 56];
    unsigned generation = kt_handle_generation;
    if (cached->handle != handle || cached->context != context ||
        cached->generation != generation) {
        struct visit visit = begin_visit(context);
        kt_agent_sign(KT_SIGN_LAUNCH);
        *cached = (struct cached_kernel){handle, context, generation,
                                         kt_agent.active ? bind(handle, context) : NULL};
        end_visit(&visit);
    }
    return cached->kernel;
}

static CUcontext context_of(CUstream stream)
{
    CUcontext context = NULL;
    kt_driver.cuCtxGetCurrent(&context);
    if (!context && stream != CU_STREAM_LEGACY && stream != CU_STREAM_PER_THREAD)
        kt_driver.cuStreamGetCtx(stream, &context);
    return context;
}

/* Launches run later than they are made, so a change of mode travels in their stream. */
static void pass_mode(struct kt_bound_kernel *kernel, CUstream stream)
{
    uint32_t mode = kt_agent.mode;
    CUstreamCaptureStatus capture;
    if (mode & KTRACE_MODE_PAUSED)
        kt_agent_sign(KT_SIGN_PAUSED);
    if (kernel->mode != mode && kt_driver.cuStreamIsCapturing(stream, &capture) == CUDA_SUCCESS &&
        capture == CU_STREAM_CAPTURE_STATUS_NONE &&
        kt_driver.cuStreamWriteValue32(stream,
                                       kt_arena_row(&kernel->context->arena, kernel->facts.row),
                                       mode, 0) == CUDA_SUCCESS)
        kernel->mode = mode;
}

void kt_binding_before_launch(CUfunction handle, CUstream stream, bool overlaps)
{
    struct kt_bound_kernel *kernel =
        kt_agent_is_active() ? find_kernel(handle, context_of(stream)) : NULL;
    if (!kernel)
        return;
    CUstream first = kernel->stream;
    if (!first && atomic_compare_exchange_strong(&kernel->stream, &first, stream))
        first = stream;
    if (overlaps || first != stream || stream == CU_STREAM_PER_THREAD)
        kernel->may_overlap = true;
    pass_mode(kernel, stream);
}

void kt_binding_before_node(CUfunction handle, CUcontext context)
{
    if (kt_agent_is_active())
        find_kernel(handle, context ? context : context_of(CU_STREAM_LEGACY));
}

void kt_binding_before_graph_launch(CUstream stream)
{
    if (!anything_bound || !kt_agent_is_active())
        return;
    CUcontext handle = context_of(stream);
    struct visit visit = begin_visit(handle);
    struct kt_context *context = handle ? kt_context_find(handle) : NULL;
    if (context && !context->failed) {
        struct kt_error error;
        uint32_t yes = 1;
        if (!atomic_exchange(&context->replays, true) &&
            !kt_arena_write(context->arena.control.state + KTRACE_STATE_REPLAYS, &yes, sizeof yes,
                            context->stream, &error))
            kt_agent_warn(&error);
        for (uint32_t row = *kt_agent.settings.kernel_regex ? 1 : 0; row < context->kernel_count;
             row++)
            pass_mode(context->kernels[row], stream);
    }
    end_visit(&visit);
}

void kt_binding_note_kernel(CUkernel kernel)
{
    if (!kt_agent_is_active())
        return;
    pthread_mutex_lock(&kt_agent.lock);
    kt_map_set(&known_kernel_handles, (uintptr_t)kernel, 0);
    pthread_mutex_unlock(&kt_agent.lock);
}

static bool release(CUmodule module, CUlibrary library)
{
    if (!kt_agent.active)
        return true;
    pthread_mutex_lock(&kt_agent.lock);
    bool held = kt_context_any_holds(module, library);
    if (!held) {
        kt_handle_generation++;
        kt_map_free(&known_kernel_handles);
        kt_images_unloaded(library ? (const void *)library : module);
    }
    pthread_mutex_unlock(&kt_agent.lock);
    return !held;
}

bool kt_binding_release_module(CUmodule module)
{
    return release(module, NULL);
}

bool kt_binding_release_library(CUlibrary library)
{
    return release(NULL, library);
}
