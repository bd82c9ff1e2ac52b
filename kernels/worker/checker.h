/* Runs a kernel on fresh inputs and judges what it wrote. */
#pragma once

#include "kernels/worker/rig.h"

/* Works out what the outputs should be. `reference` is used only if the spec's is a kernel. */
bool kt_checker_prepare(struct kt_rig *rig, const struct kt_binary *reference,
                        struct kt_error *error);
/* Checks, repeats and saves, as the job says. A wrong result is no failure: the answer tells. */
bool kt_checker_run(struct kt_rig *rig, struct kt_loaded *kernel, const struct kt_job *job,
                    struct kt_answer *answer);
