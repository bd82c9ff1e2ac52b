/* One launch of a kernel, by any of the driver's calls: it is given a room, or runs without one. */
#pragma once

#include "capture/agent/binding.h"

struct kt_launch_call {
    CUfunction function;
    struct kt_shape shape;
    CUstream stream; /* a default stream is named */
    struct kt_arguments arguments;
    bool may_overlap; /* it may start before the launch before it has ended */

    /* Makes the program's own call, with this function and these arguments. */
    CUresult (*issue)(const struct kt_launch_call *call, CUfunction function,
                      struct kt_arguments arguments);
    void *real;                   /* for `issue`: the driver's function */
    const CUlaunchConfig *config; /* likewise */
};

/* Returns what the driver would have. Whatever goes wrong with the recording, the kernel runs. */
CUresult kt_launch(const struct kt_launch_call *call);

/* Each of these is kt_launch for one of the driver's functions, which `real` is. */
CUresult kt_launch_kernel(void *real, CUfunction function, struct kt_shape shape, CUstream stream,
                          struct kt_arguments arguments);
CUresult kt_launch_cooperative(void *real, CUfunction function, struct kt_shape shape,
                               CUstream stream, void **pointers);
CUresult kt_launch_configured(void *real, const CUlaunchConfig *config, CUstream default_stream,
                              CUfunction function, struct kt_arguments arguments);
/* Such launches are not recorded. */
CUresult kt_launch_on_devices(void *real, CUDA_LAUNCH_PARAMS *launches, unsigned count,
                              unsigned flags);

/* Whether work put into the stream goes into a graph, or is refused. */
bool kt_stream_is_captured(CUstream stream);
