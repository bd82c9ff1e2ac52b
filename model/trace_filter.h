/* Filters a whole trace as the command line asks: it drops launches, and leaves a kt_filter for the
 * others. Whatever reads the trace afterwards sees only what was chosen. */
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

/* Fails if a text is malformed, and names its option. */
bool kt_filter_check(const struct kt_filter_options *options, struct kt_error *error);

/* Drops the launches that are not chosen or have no chosen warp, and corrects the counts of the
 * others. From then on kt_trace_load filters what it loads. Fails if no launch is left. Call it at
 * most once for a trace. */
bool kt_filter_apply(const struct kt_filter_options *options, struct kt_trace *trace,
                     struct kt_error *error);
