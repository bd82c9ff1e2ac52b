/* The functions of the driver, NVRTC and CUPTI that the worker calls. Each library is loaded when
 * it is first needed. */
#pragma once

#include "base/error.h"

#include <cuda.h>
#include <stddef.h>

/* clang-format off */
#define KT_WORKER_CALLS(CALL) \
    CALL(cuCtxSetCurrent) CALL(cuCtxSynchronize) CALL(cuDeviceGet) CALL(cuDeviceGetAttribute) \
    CALL(cuDeviceGetName) CALL(cuDevicePrimaryCtxRetain) CALL(cuDriverGetVersion) \
    CALL(cuEventCreate) CALL(cuEventElapsedTime) CALL(cuEventRecord) CALL(cuFuncGetParamInfo) \
    CALL(cuFuncSetAttribute) CALL(cuGetErrorString) CALL(cuGraphDestroy) CALL(cuGraphExecDestroy) \
    CALL(cuGraphInstantiate) CALL(cuGraphLaunch) CALL(cuInit) CALL(cuLaunchKernel) \
    CALL(cuLaunchKernelEx) CALL(cuMemAlloc) CALL(cuMemFree) CALL(cuMemcpyDtoDAsync) \
    CALL(cuMemcpyDtoH) CALL(cuMemcpyHtoD) CALL(cuMemsetD32Async) CALL(cuMemsetD8Async) \
    CALL(cuModuleGetFunction) CALL(cuModuleLoad) CALL(cuModuleLoadData) CALL(cuModuleUnload) \
    CALL(cuStreamBeginCapture) CALL(cuStreamCreate) CALL(cuStreamEndCapture) \
    CALL(cuStreamSynchronize) CALL(cuTensorMapEncodeTiled)
/* clang-format on */

/* NOLINTNEXTLINE(bugprone-macro-parentheses): `name` is declared here */
#define KT_API_FIELD(name) __typeof__(name) *name;
/* The headers have turned each name into that of the version which they declare. */
#define KT_API_QUOTE(name) #name
#define KT_API_NAME(name) KT_API_QUOTE(name),

struct kt_cuda {
    KT_WORKER_CALLS(KT_API_FIELD)
};

extern struct kt_cuda kt_cuda;

/* Fills a struct of function pointers, in the order of `names`, which ends with NULL. */
bool kt_api_bind(void *library, const char *title, const char *const *names, void *table,
                 struct kt_error *error);
bool kt_cuda_load(struct kt_error *error);
bool kt_cuda_check(CUresult result, const char *call, struct kt_error *error);

/* Calls the driver, and yields whether that went well. */
#define KT_CALL(error, name, ...) kt_cuda_check(kt_cuda.name(__VA_ARGS__), #name, error)
