/* Source to cubin, with NVRTC or nvcc. */
#pragma once

#include "kernels/harness/job.h"

/* Sets the answer's `compilers` to the versions of those that the spec uses, and its status. */
void kt_compiler_name(const struct kt_spec *spec, struct kt_answer *answer);
/* Writes the job's cubin, and sets the answer's `binary`. The status is KT_STATUS_COMPILED, or
 * KT_STATUS_COMPILE_ERROR if the source is at fault, or else KT_STATUS_BROKEN. */
void kt_compiler_build(const struct kt_spec *spec, const struct kt_job *job,
                       struct kt_answer *answer);
