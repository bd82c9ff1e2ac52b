/* The streams that the program has launched into. The driver loads no code while a kernel runs, and
 * a kernel in another stream may be waiting for the very launch that wants code loaded. */
#pragma once

#include <cuda.h>
#include <stdbool.h>

/* Is told of each launch. It does nothing unless launches are to be counted. */
void kt_streams_note(CUstream stream);
/* Before the stream is destroyed. Returns true. */
bool kt_streams_forget(CUstream stream);
/* Gives the work that is now in the current context's other streams a second to end. Says if it
 * did. */
bool kt_streams_await_others(CUstream own);
