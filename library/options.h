/* Options structs begin with their size, so that callers may be older or newer than the library. */
#pragma once

#include "base/error.h"

#include <stddef.h>

/* Copies the caller's struct into `options`, of `size` bytes. Fields that `given` lacks, or all if
 * it is NULL, become zero. Fails if it sets any that are unknown here, since a request must not be
 * silently ignored. */
bool kt_options_copy(void *options, size_t size, const void *given, struct kt_error *error);
