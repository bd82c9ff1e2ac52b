/* Narrows an open trace, so that whatever reads it afterwards sees only what was chosen. */
#pragma once

#include "model/trace.h"

/* The texts are as users type them, and NULL chooses everything; so does all zeroes. */
struct kt_filter_options {
    const char *kernel;   /* an extended regular expression, sought in the name and the symbol */
    const char *launches; /* "0,4-7,10-:2", or "last": the last of each chosen kernel */
    const char *blocks;   /* such a list of linear indices */
    const char *time;     /* "10us-25us", "10us-" or "-1ms", from the start of each launch */
    bool subtract_probes; /* see kt_probes_subtract */
};

/* Whether the texts are well formed. */
bool kt_filter_check(const struct kt_filter_options *filter, struct kt_error *error);
/* Drops launches, has kt_trace_load leave out the other warps and spans, and corrects the counts
 * of each launch. A range that crosses the edge of the time is clipped and flagged as cut, and a
 * warp that does so loses its lifetime. Fails if no launch is left. Call it once. */
bool kt_filter_apply(const struct kt_filter_options *filter, struct kt_trace *trace,
                     struct kt_error *error);
/* Applies the filter's blocks and time to events that are already loaded. */
bool kt_filter_events(const struct kt_filter_options *filter, struct kt_events *events,
                      struct kt_error *error);
/* The number by which users know a launch: its index before any filter. */
size_t kt_launch_number(const struct kt_trace *trace, size_t launch);
