/* Calls the functions that a spec names in the user's shared libraries. `outputs` has a tensor for
 * each argument. */
#pragma once

#include "kernels/worker/workload.h"

/* Lets the supply function change the inputs on the host. */
bool kt_host_supply(struct kt_workload *workload, struct kt_error *error);
/* Runs the reference function as a kernel is run: the outputs start as their inputs or as poison.
 */
bool kt_host_reference(struct kt_workload *workload, bool second_poison, struct kt_tensor *outputs,
                       struct kt_error *error);
/* Asks the check function, and fails only if that cannot be called. If it finds the outputs wrong,
 * `passed` is false and `error` has its reason. */
bool kt_host_check(struct kt_workload *workload, struct kt_plan *plan,
                   const struct kt_tensor *outputs, bool *passed, struct kt_error *error);
/* Fails if the spec names a check function that cannot be called. */
bool kt_host_find_check(const struct kt_spec *spec, struct kt_error *error);
