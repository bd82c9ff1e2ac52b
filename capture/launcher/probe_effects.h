/* What may be the probes' doing in kernels that were built with them. A capture has only that
 * build, so it cannot tell, and says how the user can. Kernels that it compiled itself were
 * compared then. */
#pragma once

#include "base/buffer.h"
#include "model/trace.h"

/* Appends a line for each kind of effect. `was_built_with_probes` is by kernel. Fails only without
 * memory. */
bool kt_probe_effects_describe(const struct kt_trace *trace, const bool *was_built_with_probes,
                               struct kt_buffer *notes);
