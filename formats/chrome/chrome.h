/* Chrome's trace event JSON: a process for each launch, and a thread for each warp. */
#pragma once

#include "model/trace.h"

/* The category of the events that are ktrace's own, not the kernel's. */
#define KT_CHROME_OWN_CATEGORY "ktrace"

bool kt_chrome_write(const struct kt_trace *trace, FILE *out, struct kt_error *error);
