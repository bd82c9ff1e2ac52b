/* Times a kernel. */
#pragma once

#include "kernels/worker/rig.h"

/* Gets what timing needs whatever the kernel is. */
bool kt_timer_prepare(const struct kt_timing_options *options, struct kt_error *error);
/* The kernel has just run once, on fresh inputs. */
bool kt_timer_run(struct kt_rig *rig, struct kt_loaded *kernel,
                  const struct kt_timing_options *options, struct kt_timing *timing,
                  struct kt_error *error);
