/* Opens whatever the user calls a trace. */
#pragma once

#include "analyze/trace.h"

/* `path` is a bundle, a capture directory, or a directory of capture directories. The trace must
 * not move while it is open, and needs kt_trace_free even after a failure. */
bool kt_trace_open(struct kt_trace *trace, const char *path, struct kt_error *error);
