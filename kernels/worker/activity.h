/* Kernel durations from CUPTI's activity records. */
#pragma once

#include "base/error.h"

#include <stddef.h>

/* Loads CUPTI, once. Call it before the others. */
bool kt_activity_load(struct kt_error *error);
/* Collects the next `count` launches of `symbol`, in milliseconds. */
bool kt_activity_begin(const char *symbol, double *durations, size_t count, struct kt_error *error);
/* Call once they have ended. Fails if any is missing. */
bool kt_activity_end(struct kt_error *error);
