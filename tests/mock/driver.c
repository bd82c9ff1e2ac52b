/* What the mock driver says of itself, and its one context. */
#include "tests/mock/mock.h"

#include <stdio.h>

/* NOLINTBEGIN(misc-unused-parameters) */

static char context; /* its address is the handle */
static _Thread_local CUcontext stack[8];
static _Thread_local size_t depth;

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute which, CUdevice device)
{
    switch (which) {
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR:
        *value = 9;
        break;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR:
        *value = 0;
        break;
    case CU_DEVICE_ATTRIBUTE_CLOCK_RATE:
        *value = 2000000;
        break;
    default:
        *value = 64;
    }
    return CUDA_SUCCESS;
}

/* clang-format off */
#define SUCCEEDS(name, parameters, effect) CUresult name parameters { effect; return CUDA_SUCCESS; }

SUCCEEDS(cuInit, (unsigned flags), )
SUCCEEDS(cuDriverGetVersion, (int *version), *version = CUDA_VERSION)
SUCCEEDS(cuGetErrorString, (CUresult result, const char **words), *words = "the mock driver cannot do that")
SUCCEEDS(cuDeviceGetCount, (int *count), *count = 1)
SUCCEEDS(cuDeviceGetName, (char *name, int size, CUdevice device), snprintf(name, (size_t)size, "Mock GPU"))
SUCCEEDS(cuDevicePrimaryCtxRetain, (CUcontext *out, CUdevice device), *out = (CUcontext)&context)
SUCCEEDS(cuCtxGetCurrent, (CUcontext *out), *out = stack[depth])
SUCCEEDS(cuCtxSetCurrent, (CUcontext chosen), stack[depth] = chosen)
SUCCEEDS(cuCtxPushCurrent, (CUcontext chosen), stack[++depth] = chosen)
SUCCEEDS(cuCtxPopCurrent, (CUcontext *out), *out = stack[depth--])
SUCCEEDS(cuCtxGetDevice, (CUdevice *device), *device = 0)
SUCCEEDS(cuCtxGetStreamPriorityRange, (int *lowest, int *highest), *lowest = *highest = 0)
SUCCEEDS(cuThreadExchangeStreamCaptureMode, (CUstreamCaptureMode *mode), )
SUCCEEDS(cuStreamGetCtx, (CUstream stream, CUcontext *out), *out = (CUcontext)&context)
SUCCEEDS(cuStreamIsCapturing, (CUstream stream, CUstreamCaptureStatus *status), *status = CU_STREAM_CAPTURE_STATUS_NONE)
SUCCEEDS(cuMemGetInfo, (size_t *available, size_t *total), *available = *total = 64 << 20)
SUCCEEDS(cuMemHostGetDevicePointer, (CUdeviceptr *address, void *host, unsigned flags), *address = (CUdeviceptr)host)
/* clang-format on */

/* NOLINTEND(misc-unused-parameters) */
