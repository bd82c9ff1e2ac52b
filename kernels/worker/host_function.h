/* Calls the functions that a spec names in the user's shared libraries. `outputs` has a tensor for
 * each argument. */
#pragma once

#include "kernels/worker/rig.h"

bool kt_host_supply(struct kt_rig *rig, struct kt_error *error);
/* As a run on the GPU: the outputs start as their inputs or as poison. */
bool kt_host_reference(struct kt_rig *rig, bool second_poison, struct kt_tensor *outputs,
                       struct kt_error *error);
/* `error` also has the function's reason if it finds the outputs wrong. */
bool kt_host_check(struct kt_rig *rig, struct kt_plan *plan, const struct kt_tensor *outputs,
                   bool *passed, struct kt_error *error);
/* Whether the spec's check function, if it has one, can be called. */
bool kt_host_find_check(const struct kt_spec *spec, struct kt_error *error);
