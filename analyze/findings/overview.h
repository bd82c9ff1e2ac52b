/* A trace, or one launch, in a line. */
#pragma once

#include "model/trace.h"

/* "3 launches of 1 kernel, 96 warps, 1,920 events, on NVIDIA H200" */
void kt_overview_of_trace(const struct kt_trace *trace, struct kt_buffer *line);
/* "grid 132, block 384, 171 us at 1.71 GHz" */
void kt_overview_of_launch(const struct kt_launch *launch, struct kt_buffer *line);
/* The launch to show first: the last of the kernel that ran longest in all. Needs a launch. */
size_t kt_overview_main_launch(const struct kt_trace *trace);
