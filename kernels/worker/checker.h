/* Runs a kernel on fresh inputs and judges what it wrote. */
#pragma once

#include "kernels/worker/kernel.h"

/* Works out what the outputs should be. `reference` is used only if the spec's is a kernel. */
bool kt_checker_prepare(struct kt_workload *workload, const struct kt_binary *reference,
                        struct kt_error *error);
/* Checks, repeats and saves, as the job says. The answer must start as all zeroes. It fails only if
 * the kernel cannot run to its end; a wrong result is told by the answer. */
bool kt_checker_run(struct kt_workload *workload, struct kt_loaded_kernel *kernel,
                    const struct kt_job *job, struct kt_answer *answer);
