/* Reads a spool into a trace. */
#pragma once

#include "model/trace.h"

/* Called with each launch once it is the trace's last. The events are only lent. */
struct kt_launch_sink {
    bool (*take)(void *self, const struct kt_trace *trace, const struct kt_events *events,
                 struct kt_error *error);
    void *self;
};

/* Adds the spool's device, kernels, sites and launches to a trace of one process, and that process
 * if the trace has none. A spool that is cut short gives what it holds and marks the process. */
bool kt_spool_read(struct kt_trace *trace, const uint8_t *bytes, size_t size,
                   const struct kt_launch_sink *sink, struct kt_error *error);
