/* The winning kernel that a tuning result stores, so that check and bench can run it again. */
#pragma once

#include "kernels/harness/job.h"

/* Reads the result's spec, and says where its cubins are. `reference` gets a path only if the
 * spec's reference is a kernel. The spec must be freed even if this fails. */
bool kt_stored_kernel_load(const char *directory, struct kt_spec *spec, struct kt_binary *best,
                           struct kt_binary *reference, struct kt_error *error);
