/* The streams that the program has launched into. While a kernel runs, the driver loads no code and
 * CUPTI changes no sampler, and both hold up all launches until they can. The running kernel
 * may be waiting for one of those. */
#pragma once

#include <cuda.h>
#include <stdbool.h>

/* Is told of each launch. */
void kt_streams_note(CUstream stream);
/* Before the stream is destroyed. Returns true. */
bool kt_streams_forget(CUstream stream);
/* Gives the work that is now in the current context's streams some time to end, and says if it did.
 * It changes the order of no work. */
bool kt_streams_await(double seconds);
