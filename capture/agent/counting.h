/* --auto=all: one launch of each kernel and shape is counted, as under --auto=memory, while the
 * others are timed. The twin that counts is in a copy of the kernel's module that has no other
 * kernel. That is compiled and loaded when a launch first needs it, so a kernel that runs once
 * costs nothing. */
#pragma once

#include "capture/agent/warps/kernel.h"
#include "capture/instrument/instrumenter.h"

/* What a module's copies will be made from. It lives as long as the process. */
struct kt_countable;

/* Before a load. Returns NULL unless launches are to be counted and the image can be kept. */
struct kt_countable *kt_counting_keep(const struct kt_instrument_job *job, struct kt_image image);
/* After it. `handle` is the module or library, or NULL if the load failed. Takes over `countable`,
 * which may be NULL. */
void kt_counting_attach(struct kt_countable *countable, const void *handle);

/* Is told of each launch that the options admit. Returns the kernel as which this one is to be
 * counted, or NULL. Takes the agent's lock, and may hold the thread while ptxas runs. */
struct kt_traced_kernel *kt_counting_choose(struct kt_traced_kernel *kernel,
                                            const struct kt_shape *shape);
