/* The GPU with a spec's tensors on it, and kernels that are ready to launch. What a rig holds lasts
 * as long as the worker. */
#pragma once

#include "kernels/harness/job.h"
#include "kernels/worker/api.h"

struct kt_rig_tensor {
    CUdeviceptr address;
    CUdeviceptr original;      /* a copy of an input that kernels overwrite, or 0 */
    struct kt_tensor input;    /* what it holds before a run; no bytes for a mere output */
    struct kt_tensor expected; /* of an output */
};

struct kt_rig {
    const struct kt_spec *spec;
    struct kt_gpu gpu;
    int peak_clock_khz;
    CUstream stream;
    bool is_open, is_supplied;
    struct kt_rig_tensor tensors[KT_MAX_ARGUMENTS];
    struct kt_tensor outputs[KT_MAX_ARGUMENTS]; /* of the latest check */
    void (*renew_timeout)(void);                /* for work that the user asked much of */
};

/* It points into itself, and must not move. */
struct kt_loaded {
    CUtensorMap maps[KT_MAX_ARGUMENTS];
    struct kt_plan plan;
    const char *symbol;
    CUmodule module;
    CUfunction function;
    void *parameters[KT_MAX_ARGUMENTS];
};

bool kt_rig_open(struct kt_rig *rig, struct kt_error *error);
/* Makes the inputs, once. */
bool kt_rig_supply(struct kt_rig *rig, struct kt_error *error);
/* Restores the inputs and poisons the outputs. */
bool kt_rig_reset(struct kt_rig *rig, bool second_poison, struct kt_error *error);
bool kt_rig_download(const struct kt_rig *rig, size_t argument, struct kt_tensor *tensor,
                     struct kt_error *error);
/* Whether an input on the GPU is no longer what was supplied. */
bool kt_rig_find_change(const struct kt_rig *rig, size_t argument, bool *changed,
                        struct kt_error *error);
bool kt_rig_finish(const struct kt_rig *rig, struct kt_error *error);

/* The kernel must be unloaded even if this fails. */
bool kt_rig_load(struct kt_rig *rig, const struct kt_binary *binary, struct kt_loaded *kernel,
                 struct kt_error *error);
bool kt_rig_launch(const struct kt_rig *rig, struct kt_loaded *kernel, struct kt_error *error);
void kt_rig_unload(struct kt_loaded *kernel);
