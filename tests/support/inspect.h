/* Opens a trace for a test and looks things up in it. One trace is open at a time. */
#pragma once

#include "tests/support/support.h"

/* The open trace, and the events of its loaded launch. */
extern struct kt_trace trace;
extern struct kt_events events;

/* Both load the first launch, if there is one. */
void open_trace(const char *path);
/* `command` is a line of shell, in which $PROGRAMS holds the GPU test programs. The capture is in
 * $SCRATCH/out. Fails the test unless the status is `status`. */
struct outcome capture_ending_in(int status, const char *options, const char *command);
#define capture(options, command) capture_ending_in(0, options, command)

const struct kt_launch *load_launch(size_t launch);
const char *span_name(const struct kt_span *span);
const char *span_payload(const struct kt_span *span);
/* The span of a warp with this name that has `skip` such spans before it, or NULL. */
const struct kt_span *find_span(size_t warp, const char *name, size_t skip);
/* The same, but fails the test if there is none. */
const struct kt_span *need_span(size_t warp, const char *name, size_t skip);
/* In the loaded launch. */
size_t count_spans(const char *name);
/* All of the trace's notices, a line each. */
const char *notices(void);
/* Those of them that tell of neither holds nor the probes' cost, which a sound capture may have. */
const char *fault_notices(void);
