/* Opens whatever the user calls a trace. */
#pragma once

#include "analyze/trace.h"

/* What 1 means in the `ts` and `dur` of Chrome JSON. */
enum kt_time_unit {
    KT_TIME_UNIT_DETECT,
    KT_TIME_UNIT_NS,
    KT_TIME_UNIT_US,
    KT_TIME_UNIT_MS,
    KT_TIME_UNIT_CYCLES
};

/* All zeroes is the default. */
struct kt_open_options {
    enum kt_time_unit time_unit;
};

/* `path` is a bundle or another tool's trace, a directory of them, or a directory of such
 * directories. The trace must not move while it is open, and needs kt_trace_free even after a
 * failure. */
bool kt_trace_open(struct kt_trace *trace, const char *path, struct kt_error *error);
bool kt_trace_open_with(struct kt_trace *trace, const char *path,
                        const struct kt_open_options *options, struct kt_error *error);
