/* Source to cubin, with NVRTC or nvcc. */
#pragma once

#include "kernels/harness/job.h"

/* Both fill in the answer. */
void kt_compiler_name(const struct kt_spec *spec, struct kt_answer *answer);
void kt_compiler_build(const struct kt_spec *spec, const struct kt_job *job,
                       struct kt_answer *answer);
