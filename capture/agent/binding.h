/* Connects annotated kernels to the arena before they first run. After that a launch costs a look
 * in a per-thread cache. Each function does nothing unless the agent is active. */
#pragma once

#include "capture/agent/driver.h"

/* `handle` is a CUfunction or a CUkernel; `stream` names the default stream explicitly.
 * `overlaps` says that the launch may start before the one before it has ended. */
void kt_binding_before_launch(CUfunction handle, CUstream stream, bool overlaps);
/* For a kernel that a graph will launch. A NULL context is the current one. */
void kt_binding_before_node(CUfunction handle, CUcontext context);
void kt_binding_before_graph_launch(CUstream stream);

/* Notes that a handle is a CUkernel, which spares a failing call that other tools would report. */
void kt_binding_note_kernel(CUkernel kernel);

/* These return whether the unloading may go ahead. Annotated code stays loaded, since its names are
 * read from it as its launches drain, which may be later. */
bool kt_binding_release_module(CUmodule module);
bool kt_binding_release_library(CUlibrary library);
