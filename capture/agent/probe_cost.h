/* Measures what an event costs on this GPU, with a small kernel of probes and nothing else. */
#pragma once

#include "capture/agent/spool_writer.h"

/* Templates as those of ktrace_probe.h. `start` has the address of 4 KiB of memory in `base`, its
 * low half in %0, and `first` true in lane 0. */
struct kt_probe_text {
    const char *start, *push, *pop, *hopper_pop;
};

/* Spools the cycles from one event to the next in a lone warp, or 0 if they could not be measured.
 * It writes over the first 8 KiB of `memory`, so the context must be idle and drained. */
void kt_probe_cost_spool(struct kt_spool_writer *spool, const struct kt_context *context,
                         const struct kt_probe_text *probes, CUdeviceptr memory, CUstream stream);
