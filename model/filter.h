/* The one way to choose a part of a launch. The command line and the viewer's prompt both fill a
 * kt_filter, and kt_filter_events applies it. What it keeps keeps its id: see model/events.h. */
#pragma once

#include "model/numbers.h"
#include "model/trace.h"

/* A warp is kept if it passes every test. All zeroes keeps everything. */
struct kt_filter {
    kt_numbers blocks; /* by linear index */
    kt_numbers sms;
    kt_numbers warps; /* by index within their block */
    const char *role; /* borrowed: a part of the role's name, in either case; or NULL */
    bool has_time;
    double from_ns, to_ns; /* from the start of the launch */
    bool subtract_probes;  /* see kt_probes_subtract */
};

/* Sets the time from a text such as "10us-25us", "10us-" or "-1ms". A NULL text sets nothing.
 * `option` is for the message. */
bool kt_filter_parse_time(struct kt_filter *filter, const char *option, const char *text,
                          struct kt_error *error);

/* Whether the filter can leave warps or spans out. */
bool kt_filter_drops_events(const struct kt_filter *filter);

/* Removes from `events`, which are those of `launch`, all that the filter leaves out. A range that
 * crosses an edge of the time is clipped and flagged as cut, and a warp that does so loses its
 * lifetime. Events may pass through several filters. Fails only without memory. */
bool kt_filter_events(const struct kt_filter *filter, const struct kt_trace *trace,
                      const struct kt_launch *launch, struct kt_events *events);

void kt_filter_free(struct kt_filter *filter);
