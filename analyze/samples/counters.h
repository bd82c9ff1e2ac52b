/* How busy the GPU's units were while a kernel ran, from `--counters`. It needs no events. */
#pragma once

#include "analyze/program/ranking.h"

enum {
    KT_LEAST_COUNTER_SAMPLES = 3 /* fewer say little of a kernel */
};

struct kt_counter_use {
    double percent[KT_METRICS]; /* of the peak, as a mean over time; NaN where nothing tells */
    uint64_t samples;           /* that the means rest on */
    uint64_t shared_samples;    /* left out, since another kernel or a copy ran in them too */
    double sampled_ns;          /* the kernel's time within the samples that count */
    int64_t alignment_ns;       /* the largest error of their times */
};

/* Fills one of `uses` for each row of the ranking. Probes slow a kernel, so runs that have them
 * count only if the others have too few samples. The GPU is taken to be idle in the part of a
 * sample in which nothing ran. Windows that are not aligned count for no kernel. Fails only without
 * memory. */
bool kt_counter_use_of_all(struct kt_counter_use *uses, const struct kt_trace *trace,
                           const struct kt_ranking *ranking);

/* Consecutive samples of one window. */
struct kt_counter_slice {
    const struct kt_counter_window *window;
    const struct kt_counter_sample *samples;
    size_t count;
};

/* Finds the samples of a device's GPU that overlap a stretch of time, a window at each call:
 *
 *     struct kt_counter_slice slice = {0};
 *     while (kt_counter_next_slice(&slice, trace, device, from_ns, to_ns)) ...
 */
bool kt_counter_next_slice(struct kt_counter_slice *slice, const struct kt_trace *trace,
                           uint32_t device, int64_t from_ns, int64_t to_ns);
