/* Times a kernel. */
#pragma once

#include "kernels/worker/kernel.h"

/* Gets what timing needs whatever the kernel is, so a failure here is no kernel's fault. */
bool kt_timer_prepare(const struct kt_timing_options *options, struct kt_error *error);
/* Samples a kernel's time. The timer must be prepared with these options, and the kernel must have
 * just run once on fresh inputs. */
bool kt_timer_run(struct kt_workload *workload, struct kt_loaded_kernel *kernel,
                  const struct kt_timing_options *options, struct kt_timing *timing,
                  struct kt_error *error);
