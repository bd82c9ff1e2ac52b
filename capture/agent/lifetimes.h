/* Finds the moment before a context is destroyed, by any of the driver's ways, and ends it there.
 * Each returns true, so that the driver is then called. */
#pragma once

#include "capture/cuda/driver.h"

bool kt_before_context_destroy(CUcontext context);
bool kt_before_green_context_destroy(CUgreenCtx green);
bool kt_before_primary_reset(CUdevice device);

/* A context also ends with its last reference, and the driver does not tell their number. */
bool kt_count_primary_reference(CUdevice device, int change);
bool kt_count_attachment(CUcontext context, int change);
