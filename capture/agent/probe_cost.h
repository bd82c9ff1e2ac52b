/* Measures what an event costs on this GPU, with a small kernel of probes and nothing else. */
#pragma once

#include "capture/agent/context.h"

#define KT_PROBE_COST_KERNEL "ktrace_probe_cost"

/* Cycles from one event to the next in a lone warp, or 0 if that could not be measured.
 * It writes over the first slots, so the context must be idle and drained. */
uint32_t kt_probe_cost(const struct kt_context *context, CUstream stream);
