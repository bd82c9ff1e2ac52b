/* Which kernels would do the same if they ran from a second copy of their module. A copy has
 * variables and functions of its own, so those are the kernels that need none of the first's. */
#pragma once

#include "base/error.h"
#include "base/map.h"

/* Adds each such kernel to `kernels`, by the kt_hash of its symbol. Fails on what is not PTX, and
 * where the module's variables are so large that a copy might leave the program short of memory.
 * Gives their size in `variable_bytes`. */
bool kt_ptx_find_portable(struct kt_map *kernels, uint64_t *variable_bytes, const char *text,
                          size_t size, struct kt_error *error);
