/* The calls that the agent and the worker make to the CUDA driver. Since the agent's own go through
 * this table, they never reach its hooks. */
#pragma once

#include "capture/cuda/loader.h"

#include <cuda.h>

/* Its second version differs only in what it refuses, and drivers before CUDA 12.8 lack that. */
#undef cuEventElapsedTime
CUresult cuEventElapsedTime(float *milliseconds, CUevent start, CUevent end);

/* clang-format off */
#define KT_DRIVER_CALLS(CALL) \
    CALL(cuCtxGetCurrent) CALL(cuCtxGetDevResource) CALL(cuCtxGetDevice) CALL(cuCtxFromGreenCtx) \
    CALL(cuCtxGetStreamPriorityRange) CALL(cuCtxPopCurrent) CALL(cuCtxPushCurrent) \
    CALL(cuCtxSetCurrent) CALL(cuCtxSynchronize) \
    CALL(cuDeviceGet) CALL(cuDeviceGetAttribute) CALL(cuDeviceGetCount) CALL(cuDeviceGetName) \
    CALL(cuDeviceGetUuid) CALL(cuDevicePrimaryCtxGetState) CALL(cuDevicePrimaryCtxRelease) \
    CALL(cuDevicePrimaryCtxRetain) CALL(cuDriverGetVersion) \
    CALL(cuEventCreate) CALL(cuEventDestroy) CALL(cuEventElapsedTime) CALL(cuEventQuery) \
    CALL(cuEventRecord) \
    CALL(cuFuncGetAttribute) CALL(cuFuncGetModule) CALL(cuFuncGetName) CALL(cuFuncGetParamInfo) \
    CALL(cuFuncLoad) CALL(cuFuncSetAttribute) CALL(cuFuncSetCacheConfig) CALL(cuGetErrorString) \
    CALL(cuGraphChildGraphNodeGetGraph) CALL(cuGraphClone) CALL(cuGraphDestroy) \
    CALL(cuGraphExecChildGraphNodeSetParams) \
    CALL(cuGraphExecDestroy) CALL(cuGraphExecKernelNodeSetParams) CALL(cuGraphGetNodes) \
    CALL(cuGraphInstantiate) CALL(cuGraphKernelNodeGetAttribute) CALL(cuGraphKernelNodeGetParams) \
    CALL(cuGraphKernelNodeSetParams) CALL(cuGraphLaunch) \
    CALL(cuGraphNodeGetDependencies_v2) CALL(cuGraphNodeGetType) CALL(cuInit) \
    CALL(cuIpcGetMemHandle) CALL(cuIpcOpenMemHandle) CALL(cuMemGetAddressRange) \
    CALL(cuKernelGetFunction) CALL(cuKernelGetName) CALL(cuKernelGetParamInfo) \
    CALL(cuLaunchKernel) CALL(cuLaunchKernelEx) CALL(cuLibraryGetModule) CALL(cuLibraryLoadData) \
    CALL(cuLinkAddData) CALL(cuLinkComplete) CALL(cuLinkCreate) CALL(cuLinkDestroy) \
    CALL(cuMemAlloc) CALL(cuMemFree) CALL(cuMemGetInfo) CALL(cuMemHostAlloc) \
    CALL(cuMemHostGetDevicePointer) CALL(cuMemcpy2DAsync) CALL(cuMemcpyDtoDAsync) \
    CALL(cuMemcpyDtoH) CALL(cuMemcpyDtoHAsync) CALL(cuMemcpyHtoD) CALL(cuMemcpyHtoDAsync) \
    CALL(cuLibraryEnumerateKernels) CALL(cuLibraryGetKernelCount) \
    CALL(cuMemsetD32Async) CALL(cuMemsetD8Async) \
    CALL(cuModuleEnumerateFunctions) CALL(cuModuleGetFunction) CALL(cuModuleGetFunctionCount) \
    CALL(cuModuleGetGlobal) CALL(cuModuleLoad) CALL(cuModuleLoadData) CALL(cuModuleLoadDataEx) \
    CALL(cuModuleUnload) \
    CALL(cuStreamBatchMemOp) CALL(cuStreamBeginCapture) CALL(cuStreamCreate) \
    CALL(cuStreamCreateWithPriority) CALL(cuStreamEndCapture) CALL(cuStreamGetCtx) \
    CALL(cuStreamGetId) CALL(cuStreamIsCapturing) CALL(cuStreamQuery) CALL(cuStreamSynchronize) \
    CALL(cuStreamWaitEvent) CALL(cuStreamWriteValue32) CALL(cuTensorMapEncodeTiled) \
    CALL(cuThreadExchangeStreamCaptureMode)
/* clang-format on */

/* For a library's table of functions, from a list such as that above. */
/* NOLINTNEXTLINE(bugprone-macro-parentheses): `name` is declared here */
#define KT_API_FIELD(name) __typeof__(name) *name;
/* The headers have turned each name into that of the version which they declare. */
#define KT_API_QUOTE(name) #name
#define KT_API_NAME(name) KT_API_QUOTE(name),

struct kt_driver {
    KT_DRIVER_CALLS(KT_API_FIELD)
};

extern struct kt_driver kt_driver;

/* Fills kt_driver from the library of this name or path. */
bool kt_driver_load(const char *library, struct kt_error *error);
/* As 90; 0 if the driver does not say. */
uint32_t kt_driver_capability(CUdevice device);
bool kt_driver_check(CUresult result, const char *call, struct kt_error *error);

/* Calls the driver, and yields whether that went well. */
#define KT_CUDA(error, name, ...) kt_driver_check(kt_driver.name(__VA_ARGS__), #name, error)
