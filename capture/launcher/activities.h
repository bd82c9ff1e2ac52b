/* Puts what --timeline recorded on the axis of a process's launches. */
#pragma once

#include "model/trace.h"

/* Both add lines to `notes`, and fail only without memory. The trace is of one process. */

/* Adds the activities in the bytes of a timeline file, as far as that is whole. */
bool kt_activities_read(struct kt_trace *trace, const uint8_t *bytes, size_t size,
                        struct kt_buffer *notes);
/* Reads the process's timeline from the agents' directory, if it wrote one. */
bool kt_activities_attach(struct kt_trace *trace, const char *directory, struct kt_buffer *notes);
