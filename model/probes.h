/* What the probes themselves cost. All of it is an estimate: the cost was measured in a lone warp,
 * and among busy warps a probe may hide behind a stall or wait for its turn. */
#pragma once

#include "model/trace.h"

/* The cycles that one event adds to its warp, or 0 if that is not known. */
uint64_t kt_probes_cost(const struct kt_trace *trace, const struct kt_launch *launch);
/* Shortens the time before each event by `cost`, or to nothing if it is shorter, so that order and
 * nesting stay. Warps then no longer line up with each other. Fails only without memory. */
bool kt_probes_subtract(struct kt_events *events, const struct kt_trace *trace, uint64_t cost);
