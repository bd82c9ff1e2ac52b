/* --stalls and --counters: turns CUPTI's samplers on around chosen launches. These do nothing
 * unless one was asked for, and keep errno. */
#pragma once

#include "capture/agent/context.h"
#include "capture/agent/target.h"
#include "capture/agent/warps/shape.h"

/* A kernel is about to run for the first time in the current context. Needs the agent's lock. */
void kt_sampling_follow(const struct kt_target *target, CUcontext context);

/* What kt_sampling_before_launch leaves for kt_sampling_after_launch. */
struct kt_sampled_launch {
    uint64_t key;
    CUstream stream;
};

/* `what` is a kernel's handle; or a graph's, and then `shape` is NULL. This may hold the thread for
 * a bounded time. The stream must be named. */
struct kt_sampled_launch kt_sampling_before_launch(const void *what, const struct kt_shape *shape,
                                                   CUstream stream);
/* Between the two: the thread's launch runs a twin in the place of its kernel. */
void kt_sampling_note_twin(void);
/* Between the two, for a launch whose samples would say nothing. No sampler stays on for it. */
void kt_sampling_leave_out_launch(void);
void kt_sampling_after_launch(const struct kt_sampled_launch *launch, bool was_launched);

/* Code is about to be unloaded. CUPTI must hand over its stalls first, or code that is loaded to
 * the same addresses would get them. Needs no lock of the agent, and may hold the thread. */
void kt_sampling_before_unload(void);
/* Ends all sampling, since another tool is about to use CUPTI. */
void kt_sampling_release(void);
