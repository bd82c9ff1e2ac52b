/* When each GPU had nothing of a process to do, from the start of its first work to the end of its
 * last. It needs a timeline. */
#pragma once

#include "model/trace.h"

/* A gap this long is a pause. Start-up and compilers make those, and they would hide the rest. */
#define KT_PAUSE_NS 10000000

/* The four parts add up to the span. */
struct kt_gpu_usage {
    uint32_t device; /* one of the process's devices on this GPU */
    int64_t span_ns;
    int64_t kernel_ns; /* at least one kernel ran */
    int64_t copy_ns;   /* only copies and memsets did */
    int64_t idle_ns;
    int64_t held_ns; /* nothing ran, while ktrace held a thread of the process in a launch call */

    int64_t pause_ns; /* the part of the idle time in gaps that are pauses */
    uint64_t works,
        late_works; /* kernels, copies and memsets; those that the GPU stood waiting for */
    uint64_t gaps;
    int64_t longest_gap_ns;              /* without the holds in it */
    const struct kt_activity *after_gap; /* the work that ended that gap, or NULL */
};

typedef KT_ARRAY(struct kt_gpu_usage) kt_gpu_usages;

/* Appends one for each process and GPU that the timeline has work of. Fails only without memory. */
bool kt_idle_measure(kt_gpu_usages *usages, const struct kt_trace *trace);
/* The parts of all together. */
struct kt_gpu_usage kt_idle_sum(const kt_gpu_usages *usages);
/* Whether the GPUs stood waiting for most of their work and, holds and pauses aside, for most of
 * the time. */
bool kt_idle_waits_for_host(const kt_gpu_usages *usages);
/* Appends a sentence on all together, or nothing if there is none. */
void kt_idle_describe(const kt_gpu_usages *usages, struct kt_buffer *text);
