/* The real driver. The agent's own calls go through this table and so never reach its hooks. */
#pragma once

#include "base/error.h"

#include <cuda.h>

/* clang-format off */
#define KT_DRIVER_CALLS(CALL) \
    CALL(cuCtxGetCurrent) \
    CALL(cuCtxGetDevice) \
    CALL(cuCtxGetStreamPriorityRange) \
    CALL(cuCtxPopCurrent) \
    CALL(cuCtxPushCurrent) \
    CALL(cuCtxSetCurrent) \
    CALL(cuCtxSynchronize) \
    CALL(cuDeviceGetAttribute) \
    CALL(cuDeviceGetName) \
    CALL(cuDeviceGetUuid) \
    CALL(cuDevicePrimaryCtxGetState) \
    CALL(cuDevicePrimaryCtxRelease) \
    CALL(cuDevicePrimaryCtxRetain) \
    CALL(cuDriverGetVersion) \
    CALL(cuFuncGetAttribute) \
    CALL(cuFuncGetModule) \
    CALL(cuFuncGetName) \
    CALL(cuGetErrorString) \
    CALL(cuKernelGetFunction) \
    CALL(cuLaunchKernel) \
    CALL(cuLibraryGetModule) \
    CALL(cuMemAlloc) \
    CALL(cuMemFree) \
    CALL(cuMemGetInfo) \
    CALL(cuMemHostAlloc) \
    CALL(cuMemHostGetDevicePointer) \
    CALL(cuMemcpy2DAsync) \
    CALL(cuMemcpyDtoHAsync) \
    CALL(cuMemcpyHtoDAsync) \
    CALL(cuMemsetD32Async) \
    CALL(cuModuleGetFunction) \
    CALL(cuModuleGetGlobal) \
    CALL(cuModuleLoadData) \
    CALL(cuStreamCreateWithPriority) \
    CALL(cuStreamGetCtx) \
    CALL(cuStreamIsCapturing) \
    CALL(cuStreamSynchronize) \
    CALL(cuStreamWriteValue32) \
    CALL(cuThreadExchangeStreamCaptureMode)
/* clang-format on */

struct kt_driver {
/* NOLINTNEXTLINE(bugprone-macro-parentheses): `name` is declared here */
#define KT_DRIVER_FIELD(name) __typeof__(name) *name;
    KT_DRIVER_CALLS(KT_DRIVER_FIELD)
#undef KT_DRIVER_FIELD
};

extern struct kt_driver kt_driver;

/* Any function of the real driver, or NULL. Works before kt_driver_load. */
void *kt_driver_symbol(const char *name);
bool kt_driver_load(struct kt_error *error);
bool kt_driver_check(CUresult result, const char *call, struct kt_error *error);

/* Calls the driver, and yields whether that went well. */
#define KT_CUDA(error, name, ...) kt_driver_check(kt_driver.name(__VA_ARGS__), #name, error)
