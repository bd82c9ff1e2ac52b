/* The times of counter samples may be a millisecond or so off the timeline's. But the SMs are
 * active exactly while kernels run, so a window is moved to where that fits best. */
#pragma once

#include "model/trace.h"

enum {
    KT_ALIGNMENT_REACH_NS = 3000000 /* how far a window may be moved */
};

/* A time in which a GPU had some work. */
struct kt_busy_stretch {
    int64_t start_ns, end_ns;
    int64_t earlier_ns; /* the length of all before it */
};

/* They are in order, and apart. */
typedef KT_ARRAY(struct kt_busy_stretch) kt_busy_stretches;

struct kt_gpu_work {
    kt_busy_stretches kernels, all; /* the latter has copies and memsets too */
};

/* Fills empty lists from the timeline. Fails only without memory. */
bool kt_gpu_work_list(struct kt_gpu_work *work, const struct kt_trace *trace, int64_t ordinal);
void kt_gpu_work_free(struct kt_gpu_work *work);
/* Moves samples, which are in order, and returns an estimate of the error that is left. If they fit
 * nowhere, they stay, and the result is KT_UNKNOWN. */
int64_t kt_counters_align(struct kt_counter_sample *samples, size_t count,
                          const struct kt_gpu_work *work);
