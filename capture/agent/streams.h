/* The streams that the program has launched into. While a kernel runs, the driver loads no code and
 * CUPTI changes no sampler, and both hold up all launches until they can. A kernel in another
 * stream may be waiting for one of those. */
#pragma once

#include <cuda.h>
#include <stdbool.h>

/* Is told of each launch. It does nothing unless launches are counted or sampled. */
void kt_streams_note(CUstream stream);
/* Before the stream is destroyed. Returns true. */
bool kt_streams_forget(CUstream stream);
/* Gives the work that is now in the current context's other streams some time to end. Says if it
 * did. `own` may be NULL. */
bool kt_streams_await_others(CUstream own, double seconds);
