/* A thread that follows a context's launch log, saves warps as they finish and frees their room. */
#pragma once

#include "capture/agent/context.h"

/* Needs the context to be current. */
struct kt_drain *kt_drain_start(struct kt_context *context, struct kt_error *error);
/* Saves all that is left, and frees the drain. `incomplete` is "" if no kernel can still be
 * running. */
void kt_drain_finish(struct kt_drain *drain, const char *incomplete);
