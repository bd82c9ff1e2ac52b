/* A compiled kernel, loaded into the context and bound to a workload's tensors. */
#pragma once

#include "kernels/worker/workload.h"

/* It points into itself, and must not move. */
struct kt_loaded_kernel {
    CUtensorMap maps[KT_MAX_ARGUMENTS];
    struct kt_plan plan;
    const char *symbol;
    CUmodule module;
    CUfunction function;
    void *parameters[KT_MAX_ARGUMENTS];
};

/* Loads the cubin, and fails unless the kernel takes arguments of just the sizes that the spec
 * passes. The workload must be supplied. The kernel must be unloaded even if this fails. */
bool kt_kernel_load(struct kt_workload *workload, const struct kt_binary *binary,
                    struct kt_loaded_kernel *kernel, struct kt_error *error);
/* Queues one launch on the workload's stream. */
bool kt_kernel_launch(const struct kt_workload *workload, struct kt_loaded_kernel *kernel,
                      struct kt_error *error);
/* Resets the workload, launches once, and waits for the end. */
bool kt_kernel_run_fresh(struct kt_workload *workload, struct kt_loaded_kernel *kernel,
                         bool second_poison, struct kt_error *error);
void kt_kernel_unload(struct kt_loaded_kernel *kernel);
