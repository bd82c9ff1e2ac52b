/* The agent stands in for libcuda.so.1. It exports the calls below; all others resolve to the real
 * driver, on which it depends under another name. */
#include "base/text.h"
#include "capture/agent/context.h"
#include "capture/agent/graphs/executable.h"
#include "capture/agent/graphs/replay.h"
#include "capture/agent/graphs/updates.h"
#include "capture/agent/launch.h"
#include "capture/agent/lifetimes.h"
#include "capture/agent/listing.h"
#include "capture/agent/loading.h"
#include "capture/agent/staged_launch.h"
#include "capture/agent/streams.h"

#include <dlfcn.h>
#include <string.h>

static void *choose_hook(const char *name, void *real);

/* Works before the agent has started. Returns NULL for a function that the driver lacks. */
static void *find_real(_Atomic(void *) *found, const char *symbol)
{
    void *real = atomic_load(found);
    if (real)
        return real;
    void *driver = dlopen(KT_REAL_DRIVER, RTLD_LAZY);
    real = driver ? dlsym(driver, symbol) : NULL;
    atomic_store(found, real);
    return real;
}

static CUstream stream_or(CUstream stream, CUstream default_stream)
{
    return stream ? stream : default_stream;
}

static void after_kernel(CUkernel kernel, CUlibrary library)
{
    if (kt_agent.has_driver)
        kt_target_note_kernel(kernel);
    kt_loading_derived(kernel, library);
}

static bool set_paused(bool paused)
{
    if (kt_agent_is_active())
        kt_agent_set_mode(KT_MODE_PAUSED, paused);
    return true;
}

static bool is_hidden(CUfunction handle, size_t ordinal)
{
    return kt_agent.has_driver && kt_parameters_is_hidden(handle, ordinal);
}

static void hide_from_count(CUfunction handle, size_t *count)
{
    if (*count && is_hidden(handle, *count - 1))
        --*count;
}

static void after_reading_node(CUgraphNode node, CUgraphNodeParams *description)
{
    if (description->type == CU_GRAPH_NODE_TYPE_KERNEL)
        kt_node_hide_parameter(node, &description->kernel, sizeof description->kernel);
}

static void before_setting_node(const CUgraphNodeParams *description)
{
    if (description && description->type == CU_GRAPH_NODE_TYPE_GRAPH)
        kt_executables_freeze_all();
}

#define SHAPE_PARAMETERS                                                                           \
    CUfunction f, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by, unsigned bz,    \
        unsigned shared, CUstream s, void **p
#define SHAPE                                                                                      \
    ((struct kt_shape){.grid = {gx, gy, gz}, .block = {bx, by, bz}, .dynamic_shared = shared})
#define ARGUMENTS ((struct kt_arguments){p, extra})
#define NEW_NODE CUgraphNode *node, CUgraph graph, const CUgraphNode *after
#define NODE_V1 CUDA_KERNEL_NODE_PARAMS_v1
#define NODE_V2 CUDA_KERNEL_NODE_PARAMS_v2
#define JIT_PARAMETERS CUjit_option *jit, void **jit_values, unsigned jit_count
#define JIT_FIELDS .jit_options = jit, .jit_values = jit_values, .jit_count = jit_count
#define LIBRARY_PARAMETERS JIT_PARAMETERS, CUlibraryOption *options, void **values, unsigned count
#define LIBRARY_ARGUMENTS jit, jit_values, jit_count, options, values, count
#define LIBRARY_FIELDS                                                                             \
    JIT_FIELDS, .library_options = options, .library_values = values, .library_count = count
#define NOTHING (void)0

/* clang-format off */
/* NOLINTBEGIN(bugprone-macro-parentheses): parameter and argument lists bring their own */

/* The bodies of hooks. Each sets `result`, and may call `real`. */

/* If `before` is false the driver is not called. `after` follows success. */
#define AROUND(before, arguments, after) \
    result = before ? real arguments : CUDA_SUCCESS; \
    if (result == CUDA_SUCCESS) \
        after;
/* The driver is called unless the agent has made the call itself. */
#define UNLESS(is_made, arguments) \
    if (!is_made) \
        result = real arguments;
/* `arguments` has `edited` in the place of a node's description. */
#define EDITING(begin, arguments, after) \
    struct kt_node_edit edit; \
    void *edited = begin; \
    AROUND(true, arguments, after) \
    kt_node_edit_end(&edit);
#define EDIT_KERNEL kt_node_edit_kernel(&edit, p, sizeof *p)
#define EDIT_ANY kt_node_edit_any(&edit, p)
/* This ends with the fields of a struct kt_load. */
#define LOADING(arguments, ...) \
    struct kt_load load = {.caller = __builtin_return_address(0), __VA_ARGS__}; \
    result = kt_loading_begin(&load) ? CUDA_SUCCESS : real arguments; \
    kt_loading_end(&load, result);
#define BEGINNING_CAPTURE(arguments) \
    bool is_locked = kt_streams_before_capture(); \
    result = real arguments; \
    kt_streams_after_capture(is_locked);
#define UPDATING(graph, ...) \
    result = kt_update_from_graph(&(struct kt_update_call){.handle = executable, .real = (void *)real, __VA_ARGS__}, graph);

/* HOOK(name, suffix, since, parameters, body): `since` is the CUDA version that gave `name` this signature. */
#define STREAM_HOOKS(HOOK, suffix, default_stream) \
    HOOK(cuLaunchKernel, suffix, 7000, (SHAPE_PARAMETERS, void **extra), result = kt_launch_kernel((void *)real, f, SHAPE, stream_or(s, default_stream), ARGUMENTS);) \
    HOOK(cuLaunchCooperativeKernel, suffix, 9000, (SHAPE_PARAMETERS), result = kt_launch_cooperative((void *)real, f, SHAPE, stream_or(s, default_stream), p);) \
    HOOK(cuLaunchKernelEx, suffix, 11060, (const CUlaunchConfig *config, CUfunction f, void **p, void **extra), result = kt_launch_configured((void *)real, config, default_stream, f, ARGUMENTS);) \
    HOOK(cuGraphLaunch, suffix, 10000, (CUgraphExec executable, CUstream s), result = kt_replay((void *)real, executable, stream_or(s, default_stream));) \
    HOOK(cuStreamBeginCapture, _v2##suffix, 10010, (CUstream s, CUstreamCaptureMode mode), BEGINNING_CAPTURE((s, mode))) \
    HOOK(cuStreamBeginCaptureToGraph, suffix, 12030, (CUstream s, CUgraph graph, const CUgraphNode *after, const void *edges, size_t count, CUstreamCaptureMode mode), BEGINNING_CAPTURE((s, graph, after, edges, count, mode))) \
    HOOK(cuGraphInstantiateWithParams, suffix, 12000, (CUgraphExec *out, CUgraph graph, CUDA_GRAPH_INSTANTIATE_PARAMS *p), AROUND(true, (out, graph, p), kt_executables_made(*out, graph, p->flags)))

#define STAGED_LAUNCH_HOOKS(HOOK) \
    HOOK(cuFuncSetBlockShape, , 2000, (CUfunction f, int x, int y, int z), AROUND(true, (f, x, y, z), kt_staged_set_block(f, x, y, z))) \
    HOOK(cuFuncSetSharedSize, , 2000, (CUfunction f, unsigned bytes), AROUND(true, (f, bytes), kt_staged_set_shared(f, bytes))) \
    HOOK(cuParamSetSize, , 2000, (CUfunction f, unsigned bytes), AROUND(true, (f, bytes), kt_staged_set_size(f, bytes))) \
    HOOK(cuParamSeti, , 2000, (CUfunction f, int at, unsigned value), AROUND(true, (f, at, value), kt_staged_set_bytes(f, at, &value, sizeof value))) \
    HOOK(cuParamSetf, , 2000, (CUfunction f, int at, float value), AROUND(true, (f, at, value), kt_staged_set_bytes(f, at, &value, sizeof value))) \
    HOOK(cuParamSetv, , 2000, (CUfunction f, int at, void *bytes, unsigned size), AROUND(true, (f, at, bytes, size), kt_staged_set_bytes(f, at, bytes, size))) \
    HOOK(cuLaunch, , 2000, (CUfunction f), UNLESS(kt_staged_launch(f, 1, 1, CU_STREAM_LEGACY, &result), (f))) \
    HOOK(cuLaunchGrid, , 2000, (CUfunction f, int x, int y), UNLESS(kt_staged_launch(f, x, y, CU_STREAM_LEGACY, &result), (f, x, y))) \
    HOOK(cuLaunchGridAsync, , 2000, (CUfunction f, int x, int y, CUstream s), UNLESS(kt_staged_launch(f, x, y, stream_or(s, CU_STREAM_LEGACY), &result), (f, x, y, s)))

#define KERNEL_NODE_HOOKS(HOOK, suffix, since, Description) \
    HOOK(cuGraphAddKernelNode, suffix, since, (NEW_NODE, size_t count, const Description *p), EDITING(EDIT_KERNEL, (node, graph, after, count, edited), NOTHING)) \
    HOOK(cuGraphKernelNodeSetParams, suffix, since, (CUgraphNode node, const Description *p), EDITING(EDIT_KERNEL, (node, edited), NOTHING)) \
    HOOK(cuGraphKernelNodeGetParams, suffix, since, (CUgraphNode node, Description *p), AROUND(true, (node, p), kt_node_hide_parameter(node, p, sizeof *p))) \
    HOOK(cuGraphExecKernelNodeSetParams, suffix, since, (CUgraphExec executable, CUgraphNode node, const Description *p), UNLESS(kt_update_kernel_node(executable, node, p, sizeof *p, &result), (executable, node, p)))

#define ADD_NODE_HOOK(HOOK, suffix, since) \
    HOOK(cuGraphAddNode, suffix, since, (NEW_NODE, const void *edges, size_t count, CUgraphNodeParams *p), EDITING(EDIT_ANY, (node, graph, after, edges, count, edited), kt_node_note_added(*node, p)))
#define SET_NODE_HOOK(HOOK, suffix, since) \
    HOOK(cuGraphNodeSetParams, suffix, since, (CUgraphNode node, CUgraphNodeParams *p), before_setting_node(p); EDITING(EDIT_ANY, (node, edited), NOTHING))
#define INSTANTIATE_HOOK(HOOK, suffix, since) \
    HOOK(cuGraphInstantiate, suffix, since, (CUgraphExec *out, CUgraph graph, CUgraphNode *fault, char *log, size_t size), AROUND(true, (out, graph, fault, log, size), kt_executables_made(*out, graph, 0)))

#define GRAPH_HOOKS(HOOK) \
    KERNEL_NODE_HOOKS(HOOK, , 10010, NODE_V1) \
    KERNEL_NODE_HOOKS(HOOK, _v2, 12000, NODE_V2) \
    HOOK(cuGraphAddNode, , 12020, (NEW_NODE, size_t count, CUgraphNodeParams *p), EDITING(EDIT_ANY, (node, graph, after, count, edited), kt_node_note_added(*node, p))) \
    ADD_NODE_HOOK(HOOK, _v2, 12030) \
    ADD_NODE_HOOK(HOOK, _v3, 13040) \
    SET_NODE_HOOK(HOOK, , 12020) \
    SET_NODE_HOOK(HOOK, _v2, 13040) \
    HOOK(cuGraphNodeGetParams, , 13020, (CUgraphNode node, CUgraphNodeParams *p), AROUND(true, (node, p), after_reading_node(node, p))) \
    HOOK(cuGraphDestroyNode, , 10000, (CUgraphNode node), AROUND(kt_executables_freeze_all(), (node), NOTHING)) \
    HOOK(cuGraphDestroy, , 10000, (CUgraph graph), AROUND(kt_executables_release_graph(graph), (graph), NOTHING)) \
    INSTANTIATE_HOOK(HOOK, , 10000) \
    INSTANTIATE_HOOK(HOOK, _v2, 11000) \
    HOOK(cuGraphInstantiateWithFlags, , 11040, (CUgraphExec *out, CUgraph graph, unsigned long long flags), AROUND(true, (out, graph, flags), kt_executables_made(*out, graph, flags))) \
    HOOK(cuGraphExecNodeSetParams, , 12020, (CUgraphExec executable, CUgraphNode node, CUgraphNodeParams *p), UNLESS(kt_update_any_node(executable, node, p, &result), (executable, node, p))) \
    HOOK(cuGraphExecChildGraphNodeSetParams, , 11010, (CUgraphExec executable, CUgraphNode node, CUgraph graph), UPDATING(graph, .child = node, .issue = kt_issue_child_update)) \
    HOOK(cuGraphExecUpdate, , 10020, (CUgraphExec executable, CUgraph graph, void *fault, void *outcome), UPDATING(graph, .issue = kt_issue_update, .outputs = {fault, outcome})) \
    HOOK(cuGraphExecUpdate, _v2, 12000, (CUgraphExec executable, CUgraph graph, void *outcome), UPDATING(graph, .issue = kt_issue_update_v2, .outputs = {outcome})) \
    HOOK(cuGraphExecDestroy, , 10000, (CUgraphExec executable), kt_executables_destroyed(executable); result = real(executable);)

#define FUNCTION_HOOKS(HOOK) \
    HOOK(cuFuncGetParamInfo, , 12040, (CUfunction f, size_t i, size_t *offset, size_t *size), result = is_hidden(f, i) ? CUDA_ERROR_INVALID_VALUE : real(f, i, offset, size);) \
    HOOK(cuKernelGetParamInfo, , 12040, (CUfunction f, size_t i, size_t *offset, size_t *size), result = is_hidden(f, i) ? CUDA_ERROR_INVALID_VALUE : real(f, i, offset, size);) \
    HOOK(cuFuncGetParamCount, , 13020, (CUfunction f, size_t *count), AROUND(true, (f, count), hide_from_count(f, count))) \
    HOOK(cuKernelGetParamCount, , 13020, (CUfunction f, size_t *count), AROUND(true, (f, count), hide_from_count(f, count))) \
    HOOK(cuFuncSetAttribute, , 9000, (CUfunction f, CUfunction_attribute which, int value), AROUND(true, (f, which, value), kt_kernel_note_attribute())) \
    HOOK(cuKernelSetAttribute, , 12000, (CUfunction_attribute which, int value, CUkernel kernel, CUdevice device), AROUND(true, (which, value, kernel, device), kt_kernel_note_attribute())) \
    HOOK(cuFuncSetCacheConfig, , 3000, (CUfunction f, CUfunc_cache config), AROUND(true, (f, config), kt_kernel_note_cache_config(f, config))) \
    HOOK(cuKernelSetCacheConfig, , 12000, (CUfunction f, CUfunc_cache config, CUdevice device), AROUND(true, (f, config, device), kt_kernel_note_cache_config(f, config))) \
    HOOK(cuLaunchCooperativeKernelMultiDevice, , 9000, (CUDA_LAUNCH_PARAMS *launches, unsigned count, unsigned flags), result = kt_launch_on_devices((void *)real, launches, count, flags);)

#define ENDING_HOOKS(HOOK, suffix, since, destroy_since) \
    HOOK(cuStreamDestroy, suffix, destroy_since, (CUstream stream), AROUND(kt_streams_forget(stream), (stream), NOTHING)) \
    HOOK(cuCtxDestroy, suffix, destroy_since, (CUcontext context), AROUND(kt_before_context_destroy(context), (context), NOTHING)) \
    HOOK(cuDevicePrimaryCtxReset, suffix, since, (CUdevice device), AROUND(kt_before_primary_reset(device), (device), NOTHING)) \
    HOOK(cuDevicePrimaryCtxRelease, suffix, since, (CUdevice device), AROUND(kt_count_primary_reference(device, -1), (device), NOTHING))

#define CONTEXT_HOOKS(HOOK) \
    ENDING_HOOKS(HOOK, , 7000, 2000) \
    ENDING_HOOKS(HOOK, _v2, 11000, 4000) \
    HOOK(cuDevicePrimaryCtxRetain, , 7000, (CUcontext *context, CUdevice device), AROUND(true, (context, device), kt_count_primary_reference(device, 1))) \
    HOOK(cuCtxAttach, , 2000, (CUcontext *context, unsigned flags), AROUND(true, (context, flags), kt_count_attachment(*context, 1))) \
    HOOK(cuCtxDetach, , 2000, (CUcontext context), AROUND(kt_count_attachment(context, -1), (context), NOTHING)) \
    HOOK(cuGreenCtxDestroy, , 12040, (CUgreenCtx green), AROUND(kt_before_green_context_destroy(green), (green), NOTHING))

#define MODULE_HOOKS(HOOK) \
    HOOK(cuModuleLoad, , 2000, (CUmodule *out, const char *path), LOADING((out, path), .module = out, .path = path)) \
    HOOK(cuModuleLoadData, , 2000, (CUmodule *out, const void *image), LOADING((out, image), .module = out, .image = image)) \
    HOOK(cuModuleLoadFatBinary, , 2000, (CUmodule *out, const void *image), LOADING((out, image), .module = out, .image = image)) \
    HOOK(cuModuleLoadDataEx, , 2010, (CUmodule *out, const void *image, unsigned jit_count, CUjit_option *jit, void **jit_values), LOADING((out, image, jit_count, jit, jit_values), .module = out, .image = image, JIT_FIELDS)) \
    HOOK(cuLibraryLoadData, , 12000, (CUlibrary *out, const void *image, LIBRARY_PARAMETERS), LOADING((out, image, LIBRARY_ARGUMENTS), .library = out, .image = image, LIBRARY_FIELDS)) \
    HOOK(cuLibraryLoadFromFile, , 12000, (CUlibrary *out, const char *path, LIBRARY_PARAMETERS), LOADING((out, path, LIBRARY_ARGUMENTS), .library = out, .path = path, LIBRARY_FIELDS)) \
    HOOK(cuLibraryGetKernel, , 12000, (CUkernel *kernel, CUlibrary library, const char *name), AROUND(true, (kernel, library, name), after_kernel(*kernel, library))) \
    HOOK(cuLibraryGetModule, , 12000, (CUmodule *module, CUlibrary library), AROUND(true, (module, library), kt_loading_derived(*module, library))) \
    HOOK(cuKernelGetFunction, , 12000, (CUfunction *function, CUkernel kernel), AROUND(true, (function, kernel), kt_loading_derived(*function, kernel))) \
    HOOK(cuModuleGetFunctionCount, , 12040, (unsigned *count, CUmodule m), UNLESS(kt_listing_without_twins((struct kt_listed){.module = m}, NULL, 0, count, &result), (count, m))) \
    HOOK(cuModuleEnumerateFunctions, , 12040, (CUfunction *out, unsigned room, CUmodule m), UNLESS(kt_listing_without_twins((struct kt_listed){.module = m}, (void *)out, room, NULL, &result), (out, room, m))) \
    HOOK(cuLibraryGetKernelCount, , 12040, (unsigned *count, CUlibrary l), UNLESS(kt_listing_without_twins((struct kt_listed){.library = l}, NULL, 0, count, &result), (count, l))) \
    HOOK(cuLibraryEnumerateKernels, , 12040, (CUkernel *out, unsigned room, CUlibrary l), UNLESS(kt_listing_without_twins((struct kt_listed){.library = l}, (void *)out, room, NULL, &result), (out, room, l))) \
    HOOK(cuModuleUnload, , 2000, (CUmodule module), AROUND(kt_binding_release_module(module), (module), NOTHING)) \
    HOOK(cuLibraryUnload, , 12000, (CUlibrary library), AROUND(kt_binding_release_library(library), (library), NOTHING))

#define HOOKS(HOOK) \
    STREAM_HOOKS(HOOK, , CU_STREAM_LEGACY) \
    STREAM_HOOKS(HOOK, _ptsz, CU_STREAM_PER_THREAD) \
    STAGED_LAUNCH_HOOKS(HOOK) \
    GRAPH_HOOKS(HOOK) \
    FUNCTION_HOOKS(HOOK) \
    CONTEXT_HOOKS(HOOK) \
    MODULE_HOOKS(HOOK) \
    HOOK(cuInit, , 2000, (unsigned flags), AROUND(true, (flags), kt_agent_is_active())) \
    HOOK(cuProfilerStart, , 4000, (void), AROUND(set_paused(false), (), NOTHING)) \
    HOOK(cuProfilerStop, , 4000, (void), AROUND(set_paused(true), (), NOTHING)) \
    HOOK(cuGetProcAddress, , 11030, (const char *name, void **out, int version, cuuint64_t flags), AROUND(true, (name, out, version, flags), *out = choose_hook(name, *out))) \
    HOOK(cuGetProcAddress, _v2, 12000, (const char *name, void **out, int version, cuuint64_t flags, void *status), AROUND(true, (name, out, version, flags, status), *out = choose_hook(name, *out)))

/* cuda.h renames some of these, so a hook has a name of its own in C and the driver's in assembly. */
#define DEFINE_HOOK(name, suffix, since, parameters, ...) \
    __attribute__((visibility("default"))) CUresult hook_##name##suffix parameters __asm__(#name #suffix); \
    CUresult hook_##name##suffix parameters \
    { \
        static _Atomic(void *) found; \
        CUresult (*real) parameters = (CUresult (*) parameters)find_real(&found, #name #suffix); \
        CUresult result = CUDA_ERROR_NOT_FOUND; \
        if (real) { \
            __VA_ARGS__ \
        } \
        return result; \
    }
#define LIST_HOOK(name, suffix, since, ...) {#name, #suffix, since, (void *)hook_##name##suffix},

/* NOLINTEND(bugprone-macro-parentheses) */
/* clang-format on */

HOOKS(DEFINE_HOOK)

static const struct hook {
    const char *name, *suffix;
    int since;
    void *function;
} hooks[] = {HOOKS(LIST_HOOK)};

/* The runtime asks the driver for its functions by name and version. A hook is given out only in
 * place of the very function that it wraps, so a newer signature passes by untouched. */
static void *choose_hook(const char *name, void *real)
{
    static _Atomic(void *) found;
    __typeof__(cuGetProcAddress_v2) *resolve =
        (__typeof__(resolve))find_real(&found, "cuGetProcAddress_v2");
    for (const struct hook *hook = hooks; real && resolve && hook < hooks + KT_COUNT(hooks);
         hook++) {
        if (strcmp(hook->name, name) != 0)
            continue;
        cuuint64_t flags = CU_GET_PROC_ADDRESS_LEGACY_STREAM;
        if (kt_text_ends_with(hook->suffix, "_ptsz"))
            flags = CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM;
        void *wrapped = NULL;
        if (resolve(name, &wrapped, hook->since, flags, NULL) == CUDA_SUCCESS && wrapped == real)
            return hook->function;
    }
    return real;
}
