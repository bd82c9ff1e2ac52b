/* A libcuda.so.1 without a GPU, under which the real agent runs. Its kernel "numbered" writes what
 * a warp that marks its argument would, at made-up times; its kernel "bare" is not annotated. */
#pragma GCC visibility push(default)
#include <cuda.h>
#pragma GCC visibility pop

#include "capture/agent/arena.h"
#include "capture/include/ktrace_symbols.h"

#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

/* NOLINTBEGIN(performance-no-int-to-ptr,misc-unused-parameters): device addresses are the host's */

static pthread_mutex_t memory_lock = PTHREAD_MUTEX_INITIALIZER;
static _Thread_local CUcontext current;
static char context, numbered, bare; /* their addresses are handles; a kernel is its own module */
static struct kt_control control;
static uint32_t row;

#define SITE_TEXT "number\0" __FILE__
static const _Alignas(KTRACE_SITE_ALIGNMENT) struct {
    struct kt_site_head head;
    char text[sizeof SITE_TEXT];
} site = {{KTRACE_SITE_MAGIC, KTRACE_SITE_MARK | KTRACE_PAYLOAD_I32 << KTRACE_SITE_PAYLOAD_SHIFT,
           __LINE__, sizeof SITE_TEXT},
          SITE_TEXT};

static void write_warp(const struct kt_log_entry *entry, uint32_t number)
{
    uint64_t slot = control.slots + kt_log_slot_offset(entry, 0);
    struct kt_record *records = (struct kt_record *)slot;
    uint32_t timer = entry->timer_low | entry->first_header >> control.header_shift;
    records[1] = (struct kt_record){1100, ~entry->site_low & ~KTRACE_WORD_CLOCK_MASK};
    records[2] = (struct kt_record){number, 0};
    ((struct kt_warp_header *)control.headers)[entry->first_header & control.header_mask] =
        (struct kt_warp_header){.start = {1000, timer, 0},
                                .end = {2024, timer + 512, KTRACE_STAMP_WHOLE_WARP},
                                .cursor = (uint32_t)slot + 2 * KTRACE_RECORD_SIZE};
}

/* Room is never reused, which the few launches of a test do not need. */
static void run_numbered(uint32_t number)
{
    if (!control.state || row == KTRACE_KERNEL_IGNORED)
        return;
    struct kt_ring_marks *heads = (struct kt_ring_marks *)(control.state + KTRACE_STATE_HEADS);
    uint32_t mode = ((struct kt_kernel_row *)(control.state + KTRACE_STATE_KERNELS))[row].mode;
    if (mode & KT_MODE_PAUSED)
        return;
    uint32_t place = ++heads->log_entries;
    struct kt_log_entry entry = {.first_header = heads->headers++,
                                 .placement = heads->slot_units++ << 5 | KTRACE_UNIT_SHIFT,
                                 .timer_low = place * 1024,
                                 .warps = 1,
                                 .grid_id_low = place,
                                 .kernel_row = row,
                                 .site_low = (uint32_t)(uintptr_t)&site,
                                 .site_high = (uint32_t)((uintptr_t)&site >> 32),
                                 .mode = mode,
                                 .grid = {1, 1, 1},
                                 .block = 32 | 1 << 11 | 1 << 22};
    write_warp(&entry, number);
    uint32_t *logged = (uint32_t *)(control.log + (uint64_t)(place - 1) * KTRACE_LOG_ENTRY_SIZE);
    for (size_t word = 0; word < sizeof entry / 4; word += 4) {
        memcpy(logged + word, (const char *)&entry + 4 * word, 12);
        __atomic_store_n(logged + word + 3, place, __ATOMIC_RELEASE);
    }
}

/* It lasts as long as the context, and so is no leak. */
static void *allocate(size_t size)
{
    return mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

static CUresult copy(void *to, const void *from, size_t size)
{
    pthread_mutex_lock(&memory_lock);
    memcpy(to, from, size);
    pthread_mutex_unlock(&memory_lock);
    return CUDA_SUCCESS;
}

CUresult cuLaunchKernel(CUfunction kernel, unsigned gx, unsigned gy, unsigned gz, unsigned bx,
                        unsigned by, unsigned bz, unsigned shared, CUstream stream,
                        void **arguments, void **extra)
{
    pthread_mutex_lock(&memory_lock);
    if (kernel == (CUfunction)&numbered)
        run_numbered(*(uint32_t *)arguments[0]);
    pthread_mutex_unlock(&memory_lock);
    return CUDA_SUCCESS;
}

CUresult cuModuleGetGlobal(CUdeviceptr *address, size_t *size, CUmodule module, const char *name)
{
    bool is_control = strcmp(name, KTRACE_CONTROL_SYMBOL) == 0,
         is_row = strcmp(name, KTRACE_ROW_PREFIX "8numbered" KTRACE_ROW_SUFFIX) == 0;
    *address = is_control ? (CUdeviceptr)&control : (CUdeviceptr)&row;
    return module == (CUmodule)&numbered && (is_control || is_row) ? CUDA_SUCCESS
                                                                   : CUDA_ERROR_NOT_FOUND;
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute which, CUdevice device)
{
    *value = which == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR   ? 9
             : which == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR ? 0
             : which == CU_DEVICE_ATTRIBUTE_CLOCK_RATE               ? 2000000
                                                                     : 64;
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
SUCCEEDS(cuCtxGetCurrent, (CUcontext *out), *out = current)
SUCCEEDS(cuCtxSetCurrent, (CUcontext chosen), current = chosen)
SUCCEEDS(cuCtxGetDevice, (CUdevice *device), *device = 0)
SUCCEEDS(cuCtxSynchronize, (void), )
SUCCEEDS(cuCtxGetStreamPriorityRange, (int *lowest, int *highest), *lowest = *highest = 0)
SUCCEEDS(cuThreadExchangeStreamCaptureMode, (CUstreamCaptureMode *mode), )
SUCCEEDS(cuStreamCreateWithPriority, (CUstream *stream, unsigned flags, int priority), *stream = (CUstream)&context)
SUCCEEDS(cuStreamSynchronize, (CUstream stream), )
SUCCEEDS(cuStreamIsCapturing, (CUstream stream, CUstreamCaptureStatus *status), *status = CU_STREAM_CAPTURE_STATUS_NONE)
SUCCEEDS(cuStreamWriteValue32, (CUstream stream, CUdeviceptr to, cuuint32_t value, unsigned flags), copy((void *)to, &value, sizeof value))
SUCCEEDS(cuModuleGetFunction, (CUfunction *kernel, CUmodule module, const char *name), *kernel = (CUfunction)(strcmp(name, "numbered") ? &bare : &numbered))
SUCCEEDS(cuFuncGetModule, (CUmodule *module, CUfunction kernel), *module = (CUmodule)kernel)
SUCCEEDS(cuFuncGetName, (const char **name, CUfunction kernel), *name = kernel == (CUfunction)&bare ? "bare" : "numbered")
SUCCEEDS(cuMemGetInfo, (size_t *available, size_t *total), *available = *total = 64 << 20)
SUCCEEDS(cuMemAlloc, (CUdeviceptr *address, size_t size), *address = (CUdeviceptr)allocate(size))
SUCCEEDS(cuMemHostAlloc, (void **address, size_t size, unsigned flags), *address = allocate(size))
SUCCEEDS(cuMemHostGetDevicePointer, (CUdeviceptr *address, void *host, unsigned flags), *address = (CUdeviceptr)host)
SUCCEEDS(cuMemsetD32Async, (CUdeviceptr to, unsigned zero, size_t count, CUstream stream), memset((void *)to, 0, 4 * count))
SUCCEEDS(cuMemcpyHtoDAsync, (CUdeviceptr to, const void *from, size_t size, CUstream stream), copy((void *)to, from, size))
SUCCEEDS(cuMemcpyDtoHAsync, (void *to, CUdeviceptr from, size_t size, CUstream stream), copy(to, (void *)from, size))
SUCCEEDS(cuMemcpyDtoH, (void *to, CUdeviceptr from, size_t size), copy(to, (void *)from, size))
/* clang-format on */

/* NOLINTEND(performance-no-int-to-ptr,misc-unused-parameters) */
