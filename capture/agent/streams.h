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
/* Around the beginning of a stream capture, which a look at the streams would spoil. The second
 * takes what the first returned. */
bool kt_streams_before_capture(void);
void kt_streams_after_capture(bool is_locked);
/* Gives the work that is now in the current context's streams some time to end, and says if it did.
 * It changes the order of no work. A stream that cannot be asked is taken to be idle: one that was
 * destroyed or is being captured, and the default streams while a blocking one is being captured.
 */
bool kt_streams_await(double seconds);
