/* The thread that saves a context's warps as they end, and frees their rooms. */
#pragma once

#include "capture/agent/warps/recorder.h"

/* Needs the context to be current. */
struct kt_drain *kt_drain_start(struct kt_recorder *recorder, struct kt_error *error);
/* Saves all that is left, closes the recorder, and frees the drain. `incomplete` is "" if no kernel
 * can still be running. */
void kt_drain_finish(struct kt_drain *drain, const char *incomplete);
