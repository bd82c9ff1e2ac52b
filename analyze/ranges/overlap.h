/* How much two ranges overlap within a block: the time in which some warp of it is in the one
 * while some warp is in the other. */
#pragma once

#include "model/trace.h"

enum {
    KT_OVERLAP_MAX_NAMES = 256
};

/* Loads every launch, and gives a row to each pair of names that share a block. `chosen` says of
 * each site whether it takes part. Fails if that is so of too many names. */
bool kt_overlap_table(const struct kt_trace *trace, const bool *chosen, struct kt_table *table,
                      struct kt_error *error);
