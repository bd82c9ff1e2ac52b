/* Writes a launcher for one compiled kernel: C on the driver API, with the cubin in it. */
#pragma once

#include "kernels/harness/job.h"

/* Writes the text of host_kernel.cu, whose `call` launches the binary's configuration. */
bool kt_host_code_write(const struct kt_spec *spec, const struct kt_binary *binary,
                        const struct kt_gpu *gpu, FILE *out, struct kt_error *error);
