/* Adds probes to the body of one kernel. */
#pragma once

#include "capture/ptx/module.h"
#include "capture/ptx/probes.h"

/* Appends the new body, braces and all, to `out`. `level` is a kt_auto_level. On failure the
 * kernel is to be left as it was, unless `*is_fatal` says that the fault is the user's to mend. */
bool kt_ptx_write_kernel(struct kt_ptx_probes *probes, struct kt_buffer *out,
                         const struct kt_ptx_module *module, const struct kt_ptx_function *kernel,
                         uint32_t level, bool *is_fatal, struct kt_error *error);
