/* The GPU, with a spec's tensors on it. What a workload holds lasts as long as the worker. */
#pragma once

#include "capture/cuda/driver.h"
#include "kernels/harness/job.h"

struct kt_workload_tensor {
    CUdeviceptr address;       /* 0 for an argument that is no tensor */
    CUdeviceptr original;      /* a copy of an input that kernels overwrite, or 0 */
    struct kt_tensor input;    /* what it holds before a run; no bytes for a mere output */
    struct kt_tensor expected; /* of an output */
};

/* Set `spec` and `renew_timeout`, and leave the rest zero. The arrays follow the spec's arguments.
 */
struct kt_workload {
    const struct kt_spec *spec;
    struct kt_gpu gpu;
    int peak_clock_khz;
    CUstream stream;
    bool is_open, is_supplied;
    struct kt_workload_tensor tensors[KT_MAX_ARGUMENTS];
    struct kt_tensor outputs[KT_MAX_ARGUMENTS]; /* of the latest check */
    void (*renew_timeout)(void); /* called between the steps of a long job, as a sign of life */
};

/* Loads the driver and fills in `gpu`, once. It makes no context. */
bool kt_workload_open_gpu(struct kt_workload *workload, struct kt_error *error);
/* Makes the context and the stream, allocates the tensors and fills the inputs on the host, once.
 */
bool kt_workload_supply(struct kt_workload *workload, struct kt_error *error);
/* Copies the inputs to the GPU, and fills the other tensors with kt_poison. */
bool kt_workload_reset(struct kt_workload *workload, bool second_poison, struct kt_error *error);
/* Copies a tensor from the GPU. `tensor` is all zeroes, or from an earlier download of it. */
bool kt_workload_download(const struct kt_workload *workload, size_t argument,
                          struct kt_tensor *tensor, struct kt_error *error);
/* Sets `changed` to whether an input on the GPU is no longer what was supplied. */
bool kt_workload_find_change(const struct kt_workload *workload, size_t argument, bool *changed,
                             struct kt_error *error);
/* Waits for all that is queued on the stream. A kernel's fault shows here. */
bool kt_workload_synchronize(const struct kt_workload *workload, struct kt_error *error);
