/* What marks tell: the time from a warp's start to each, from one to the next, and how far apart
 * the warps of a block pass the same one. */
#pragma once

#include "model/trace.h"

/* Loads every launch. `chosen` says of each site whether it takes part. */
bool kt_checkpoint_table(const struct kt_trace *trace, const bool *chosen, struct kt_table *table,
                         struct kt_error *error);
