/* The agent stands in for libcuda.so.1. It exports the calls below; all others resolve to the real
 * driver, on which it depends under another name. */
#include "base/array.h"
#include "capture/agent/binding.h"
#include "capture/agent/context.h"
#include "capture/agent/loading.h"

#include <string.h>

enum {
    MAX_DEVICES = 256
};

static void *choose_hook(const char *name, void *real);

static void *find_real(_Atomic(void *) *found, const char *symbol)
{
    void *real = atomic_load(found);
    if (!real)
        atomic_store(found, real = kt_driver_symbol(symbol));
    return real;
}

static CUstream stream_or(CUstream stream, CUstream default_stream)
{
    return stream ? stream : default_stream;
}

static bool before_launch(CUfunction function, CUstream stream, CUstream default_stream)
{
    kt_binding_before_launch(function, stream_or(stream, default_stream), false);
    return true;
}

static bool before_launch_ex(const CUlaunchConfig *config, CUfunction function,
                             CUstream default_stream)
{
    bool overlaps = false;
    for (unsigned i = 0; config && config->attrs && i < config->numAttrs; i++)
        overlaps |= config->attrs[i].id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION;
    if (config)
        kt_binding_before_launch(function, stream_or(config->hStream, default_stream), overlaps);
    return true;
}

static bool before_graph_launch(CUstream stream, CUstream default_stream)
{
    kt_binding_before_graph_launch(stream_or(stream, default_stream));
    return true;
}

static bool before_node_v1(const CUDA_KERNEL_NODE_PARAMS_v1 *node)
{
    if (node)
        kt_binding_before_node(node->func, NULL);
    return true;
}

static bool before_node_v2(const CUDA_KERNEL_NODE_PARAMS_v2 *node)
{
    if (node)
        kt_binding_before_node(node->func ? node->func : (CUfunction)node->kern,
                               node->func ? NULL : node->ctx);
    return true;
}

static bool before_any_node(const CUgraphNodeParams *node)
{
    if (!node || node->type != CU_GRAPH_NODE_TYPE_KERNEL)
        return true;
    return before_node_v2(&(CUDA_KERNEL_NODE_PARAMS_v2){
        .func = node->kernel.func, .kern = node->kernel.kern, .ctx = node->kernel.ctx});
}

static bool before_destroy(CUcontext context)
{
    if (kt_agent.active && context)
        kt_context_end(context);
    return true;
}

static bool before_reset(CUdevice device)
{
    if (kt_agent.active)
        kt_context_end_primary(device);
    return true;
}

/* A primary context ends with its last reference, and the driver does not tell their number. */
static bool count_references(CUdevice device, int change)
{
    static atomic_int references[MAX_DEVICES];
    bool last = device >= 0 && device < MAX_DEVICES &&
                atomic_fetch_add(&references[device], change) == 1 && change < 0;
    return !last || before_reset(device);
}

static void after_kernel(CUkernel kernel, CUlibrary library)
{
    kt_binding_note_kernel(kernel);
    kt_loading_derived(kernel, library);
}

static bool set_paused(bool paused)
{
    if (kt_agent_is_active())
        kt_agent_set_mode(KTRACE_MODE_PAUSED, paused);
    return true;
}

#define SHAPE_PARAMETERS                                                                           \
    CUfunction f, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by, unsigned bz,    \
        unsigned shared, CUstream s, void **p
#define SHAPE_ARGUMENTS f, gx, gy, gz, bx, by, bz, shared, s, p
#define NEW_NODE CUgraphNode *node, CUgraph graph, const CUgraphNode *after
#define JIT_PARAMETERS CUjit_option *jit, void **jit_values, unsigned jit_count
#define JIT_FIELDS .jit_options = jit, .jit_values = jit_values, .jit_count = jit_count
#define LIBRARY_PARAMETERS JIT_PARAMETERS, CUlibraryOption *options, void **values, unsigned count
#define LIBRARY_ARGUMENTS jit, jit_values, jit_count, options, values, count
#define LIBRARY_FIELDS                                                                             \
    JIT_FIELDS, .library_options = options, .library_values = values, .library_count = count
#define NOTHING (void)0

/* clang-format off */
/* HOOK(name, suffix, since, parameters, arguments, before, after): `since` is the CUDA version that
 * gave `name` this signature. If `before` is false the driver is not called; `after` follows success. */
#define STREAM_HOOKS(HOOK, suffix, since, default_stream) \
    HOOK(cuLaunchKernel, suffix, since, (SHAPE_PARAMETERS, void **extra), (SHAPE_ARGUMENTS, extra), before_launch(f, s, default_stream), NOTHING) \
    HOOK(cuLaunchCooperativeKernel, suffix, 9000, (SHAPE_PARAMETERS), (SHAPE_ARGUMENTS), before_launch(f, s, default_stream), NOTHING) \
    HOOK(cuLaunchKernelEx, suffix, 11060, (const CUlaunchConfig *c, CUfunction f, void **p, void **extra), (c, f, p, extra), before_launch_ex(c, f, default_stream), NOTHING) \
    HOOK(cuGraphLaunch, suffix, 10000, (CUgraphExec graph, CUstream s), (graph, s), before_graph_launch(s, default_stream), NOTHING)

#define NODE_HOOKS(HOOK, suffix, since, v) \
    HOOK(cuGraphAddKernelNode, suffix, since, (NEW_NODE, size_t count, const CUDA_KERNEL_NODE_PARAMS_##v *p), (node, graph, after, count, p), before_node_##v(p), NOTHING) \
    HOOK(cuGraphKernelNodeSetParams, suffix, since, (CUgraphNode node, const CUDA_KERNEL_NODE_PARAMS_##v *p), (node, p), before_node_##v(p), NOTHING) \
    HOOK(cuGraphExecKernelNodeSetParams, suffix, since, (CUgraphExec graph, CUgraphNode node, const CUDA_KERNEL_NODE_PARAMS_##v *p), (graph, node, p), before_node_##v(p), NOTHING)

#define CONTEXT_HOOKS(HOOK, suffix, since, destroy_since) \
    HOOK(cuCtxDestroy, suffix, destroy_since, (CUcontext context), (context), before_destroy(context), NOTHING) \
    HOOK(cuDevicePrimaryCtxReset, suffix, since, (CUdevice device), (device), before_reset(device), NOTHING) \
    HOOK(cuDevicePrimaryCtxRelease, suffix, since, (CUdevice device), (device), count_references(device, -1), NOTHING)

#define HOOKS(HOOK) \
    STREAM_HOOKS(HOOK, , 7000, CU_STREAM_LEGACY) \
    STREAM_HOOKS(HOOK, _ptsz, 7000, CU_STREAM_PER_THREAD) \
    NODE_HOOKS(HOOK, , 10010, v1) \
    NODE_HOOKS(HOOK, _v2, 12000, v2) \
    HOOK(cuGraphAddNode, , 12020, (NEW_NODE, size_t count, CUgraphNodeParams *p), (node, graph, after, count, p), before_any_node(p), NOTHING) \
    HOOK(cuGraphAddNode, _v2, 12030, (NEW_NODE, const void *edges, size_t count, CUgraphNodeParams *p), (node, graph, after, edges, count, p), before_any_node(p), NOTHING) \
    HOOK(cuGraphNodeSetParams, , 12020, (CUgraphNode node, CUgraphNodeParams *p), (node, p), before_any_node(p), NOTHING) \
    HOOK(cuGraphExecNodeSetParams, , 12020, (CUgraphExec graph, CUgraphNode node, CUgraphNodeParams *p), (graph, node, p), before_any_node(p), NOTHING) \
    CONTEXT_HOOKS(HOOK, , 7000, 2000) \
    CONTEXT_HOOKS(HOOK, _v2, 11000, 4000) \
    HOOK(cuDevicePrimaryCtxRetain, , 7000, (CUcontext *context, CUdevice device), (context, device), true, count_references(device, 1)) \
    HOOK(cuInit, , 2000, (unsigned flags), (flags), true, kt_agent_is_active()) \
    HOOK(cuLibraryGetKernel, , 12000, (CUkernel *kernel, CUlibrary library, const char *name), (kernel, library, name), true, after_kernel(*kernel, library)) \
    HOOK(cuLibraryGetModule, , 12000, (CUmodule *module, CUlibrary library), (module, library), true, kt_loading_derived(*module, library)) \
    HOOK(cuKernelGetFunction, , 12000, (CUfunction *function, CUkernel kernel), (function, kernel), true, kt_loading_derived(*function, kernel)) \
    HOOK(cuModuleUnload, , 2000, (CUmodule module), (module), kt_binding_release_module(module), NOTHING) \
    HOOK(cuLibraryUnload, , 12000, (CUlibrary library), (library), kt_binding_release_library(library), NOTHING) \
    HOOK(cuProfilerStart, , 4000, (void), (), set_paused(false), NOTHING) \
    HOOK(cuProfilerStop, , 4000, (void), (), set_paused(true), NOTHING) \
    HOOK(cuGetProcAddress, , 11030, (const char *name, void **out, int version, cuuint64_t flags), (name, out, version, flags), true, *out = choose_hook(name, *out)) \
    HOOK(cuGetProcAddress, _v2, 12000, (const char *name, void **out, int version, cuuint64_t flags, void *status), (name, out, version, flags, status), true, *out = choose_hook(name, *out))

/* These end with the fields of a struct kt_load. */
#define LOAD_HOOKS(HOOK) \
    HOOK(cuModuleLoad, , 2000, (CUmodule *out, const char *path), (out, path), .module = out, .path = path) \
    HOOK(cuModuleLoadData, , 2000, (CUmodule *out, const void *image), (out, image), .module = out, .image = image) \
    HOOK(cuModuleLoadFatBinary, , 2000, (CUmodule *out, const void *image), (out, image), .module = out, .image = image) \
    HOOK(cuModuleLoadDataEx, , 2010, (CUmodule *out, const void *image, unsigned jit_count, CUjit_option *jit, void **jit_values), (out, image, jit_count, jit, jit_values), .module = out, .image = image, JIT_FIELDS) \
    HOOK(cuLibraryLoadData, , 12000, (CUlibrary *out, const void *image, LIBRARY_PARAMETERS), (out, image, LIBRARY_ARGUMENTS), .library = out, .image = image, LIBRARY_FIELDS) \
    HOOK(cuLibraryLoadFromFile, , 12000, (CUlibrary *out, const char *path, LIBRARY_PARAMETERS), (out, path, LIBRARY_ARGUMENTS), .library = out, .path = path, LIBRARY_FIELDS)

/* cuda.h renames some of these, so a hook has a name of its own in C and the driver's in assembly. */
/* NOLINTBEGIN(bugprone-macro-parentheses): parameter and argument lists bring their own */
#define DEFINE_EXPORT(function, symbol, parameters, body) \
    __attribute__((visibility("default"))) CUresult function parameters __asm__(symbol); \
    CUresult function parameters \
    { \
        static _Atomic(void *) found; \
        CUresult (*real) parameters = (CUresult (*) parameters)find_real(&found, symbol); \
        CUresult result = CUDA_ERROR_NOT_FOUND; \
        if (real) \
            body \
        return result; \
    }
#define DEFINE_HOOK(name, suffix, since, parameters, arguments, before, after) \
    DEFINE_EXPORT(hook_##name##suffix, #name #suffix, parameters, { \
        result = before ? real arguments : CUDA_SUCCESS; \
        if (result == CUDA_SUCCESS) \
            after; \
    })
#define DEFINE_LOAD_HOOK(name, suffix, since, parameters, arguments, ...) \
    DEFINE_EXPORT(hook_##name##suffix, #name #suffix, parameters, { \
        struct kt_load load = ((struct kt_load){__VA_ARGS__}); \
        result = kt_loading_begin(&load) ? CUDA_SUCCESS : real arguments; \
        kt_loading_end(&load, result); \
    })
/* NOLINTEND(bugprone-macro-parentheses) */
#define LIST_HOOK(name, suffix, since, ...) {#name, #suffix, since, (void *)hook_##name##suffix},
/* clang-format on */

HOOKS(DEFINE_HOOK)
LOAD_HOOKS(DEFINE_LOAD_HOOK)

static const struct hook {
    const char *name, *suffix;
    int since;
    void *function;
} hooks[] = {HOOKS(LIST_HOOK) LOAD_HOOKS(LIST_HOOK)};

/* The runtime asks the driver for its functions by name and version. A hook is given out only in
 * place of the very function that it wraps, so a newer signature passes by untouched. */
static void *choose_hook(const char *name, void *real)
{
    for (const struct hook *hook = hooks; real && hook < hooks + KT_COUNT(hooks); hook++) {
        if (strcmp(hook->name, name) != 0)
            continue;
        __typeof__(cuGetProcAddress_v2) *resolve =
            (__typeof__(resolve))kt_driver_symbol("cuGetProcAddress_v2");
        cuuint64_t flags = strcmp(hook->suffix, "_ptsz") == 0
                               ? CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM
                               : CU_GET_PROC_ADDRESS_LEGACY_STREAM;
        void *wrapped = NULL;
        if (resolve && resolve(name, &wrapped, hook->since, flags, NULL) == CUDA_SUCCESS &&
            wrapped == real)
            return hook->function;
    }
    return real;
}
