/* Measures what an event costs on this GPU, with a small kernel of probes and nothing else. */
#pragma once

#include "capture/agent/spool_writer.h"

/* Templates as those of ktrace_probe.h. `start` has the address of 4 KiB of memory in `base`, its
 * low half in %0, and `first` true in lane 0. */
struct kt_probe_text {
    const char *start, *push, *pop, *hopper_pop;
};

/* Compiles that kernel for the current context, and leaves `cubin` empty if that fails. It loads
 * nothing, so it waits for no kernel. It must not be put off until the process exits: the driver's
 * compiler has exit handlers of its own, and a call after those can hang. */
void kt_probe_cost_compile(struct kt_buffer *cubin, const struct kt_context *context,
                           const struct kt_probe_text *probes);
/* Spools the cycles from one event to the next in a lone warp, or 0 if they could not be measured.
 * It writes over the first 8 KiB of `memory`, so the context must be idle and drained. */
void kt_probe_cost_spool(struct kt_spool_writer *spool, const struct kt_buffer *cubin,
                         CUdeviceptr memory, CUstream stream);
