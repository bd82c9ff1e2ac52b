/* What the agent knows of a kernel that is about to run. The first time, that connects the kernel
 * to a collector; after that it costs a look in a per-thread cache. */
#pragma once

#include "capture/agent/warps/kernel.h"

/* All zeroes for a kernel that the agent has nothing to do with. */
struct kt_binding {
    struct kt_parameter parameter;   /* that the program's own function was given as it loaded */
    struct kt_traced_kernel *kernel; /* if it records */
    struct kt_release1_kernel *release1;
};

/* `handle` is a CUfunction or a CUkernel. Without a context, only the parameter is found. */
struct kt_binding kt_binding_find(CUfunction handle, CUcontext context);

/* These return whether the unloading may go ahead. Code that has recorded stays loaded, since its
 * names are read from it as its launches drain, which may be later. */
bool kt_binding_release_module(CUmodule module);
bool kt_binding_release_library(CUlibrary library);
