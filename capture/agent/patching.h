/* Finds the patched twin of a kernel that is about to run. If its module was not patched as it
 * loaded, the kernel is patched now, and loaded in a small module of its own. */
#pragma once

#include "capture/agent/warps/kernel.h"

/* As kt_kernel_bind, for a kernel that has no other probes. Gives its verdict if it is refused. */
struct kt_traced_kernel *kt_patching_bind(const struct kt_target *target, CUcontext context,
                                          bool *has_probes);
/* Waits until the current context can load a module without harm, or fails. Needs the agent's lock.
 */
bool kt_patching_await_lull(struct kt_error *error);
/* Whether kernels that have no probes are patched as they are first launched on such a GPU. */
bool kt_patching_is_on(uint32_t capability);
