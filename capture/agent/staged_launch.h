/* The driver's oldest way to launch, which PyCUDA still has: one call after another sets a
 * function's block and arguments, and cuLaunchGrid starts it. Those calls go to the driver too. */
#pragma once

#include "capture/cuda/driver.h"

void kt_staged_set_block(CUfunction function, int x, int y, int z);
void kt_staged_set_shared(CUfunction function, unsigned bytes);
void kt_staged_set_size(CUfunction function, unsigned bytes);
void kt_staged_set_bytes(CUfunction function, int offset, const void *bytes, size_t size);

/* Launches the function as it was staged, if the agent has to do with it, and says whether it has.
 */
bool kt_staged_launch(CUfunction function, int width, int height, CUstream stream,
                      CUresult *result);
