/* What the agent keeps for each CUDA context that runs annotated kernels. */
#pragma once

#include "base/map.h"
#include "capture/agent/agent.h"
#include "capture/agent/arena.h"

struct kt_bound_kernel {
    struct kt_context *context;
    struct kt_spool_kernel facts;
    char *symbol;
    atomic_uint mode; /* as last written to its row */
    /* While it keeps to one stream, a later launch there proves that an earlier one is over. */
    _Atomic(CUstream) stream;
    atomic_bool may_overlap;
};

struct kt_context {
    struct kt_context *next;
    CUcontext handle;
    CUdevice device;
    bool failed;
    struct kt_arena arena;
    CUstream stream; /* for binding; the drain has its own */
    struct kt_drain *drain;
    struct kt_map bound_modules, row_by_function, row_by_variable;
    atomic_bool replays;
    atomic_uint kernel_count;
    struct kt_bound_kernel *kernels[KTRACE_MAX_KERNELS]; /* by row; those counted never change */
};

/* The first four need the agent's lock. A context that has ended is never freed, since other
 * threads may still hold its kernels. */
struct kt_context *kt_context_find(CUcontext handle);
/* Sets up the current context if need be. Returns NULL, having warned, if it cannot record. */
struct kt_context *kt_context_get(CUcontext handle);
/* Whether a module, or else a library, has bound code. */
bool kt_context_any_holds(CUmodule module, CUlibrary library);
/* Returns a kernel in the next row, which is not counted yet. */
struct kt_bound_kernel *kt_context_new_kernel(struct kt_context *context, const char *symbol,
                                              struct kt_error *error);

/* Saves what is left of a context that is about to be destroyed. */
void kt_context_end(CUcontext handle);
void kt_context_end_primary(CUdevice device);

/* Changes whenever a handle that the agent has seen may come to mean something else. */
extern atomic_uint kt_handle_generation;
