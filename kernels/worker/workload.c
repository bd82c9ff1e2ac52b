#include "kernels/worker/workload.h"

#include "base/map.h"
#include "kernels/spec/npy.h"
#include "kernels/worker/host_function.h"

#include <dlfcn.h>
#include <string.h>

/* The driver's file is named for its release: libcuda.so.580.65.06. */
static bool name_driver(struct kt_gpu *gpu, struct kt_error *error)
{
    int version;
    if (!KT_CUDA(error, cuDriverGetVersion, &version))
        return false;
    Dl_info info;
    char *path = NULL;
    if (dladdr((void *)kt_driver.cuDriverGetVersion, &info))
        path = realpath(info.dli_fname, NULL);
    const char *release = path ? strrchr(path, '/') + 1 : "unknown release";
    snprintf(gpu->driver, sizeof gpu->driver, "CUDA %d.%d, %s", version / 1000, version % 1000 / 10,
             release);
    free(path);
    return true;
}

static bool read_attributes(struct kt_workload *workload, CUdevice device, struct kt_error *error)
{
    struct kt_gpu *gpu = &workload->gpu;
    const struct {
        int *value;
        CUdevice_attribute attribute;
    } wanted[] = {
        {&gpu->major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR},
        {&gpu->minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR},
        {&gpu->sm_count, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT},
        {&gpu->max_shared, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN},
        {&workload->peak_clock_khz, CU_DEVICE_ATTRIBUTE_CLOCK_RATE},
    };
    for (size_t i = 0; i < KT_COUNT(wanted); i++)
        if (!KT_CUDA(error, cuDeviceGetAttribute, wanted[i].value, wanted[i].attribute, device))
            return false;
    return true;
}

bool kt_workload_open_gpu(struct kt_workload *workload, struct kt_error *error)
{
    struct kt_gpu *gpu = &workload->gpu;
    CUdevice device;
    if (workload->is_open)
        return true;
    struct kt_error reason;
    if (!kt_driver_load(KT_DRIVER_LIBRARY, &reason))
        return kt_fail(error, "%s; --dry-run compiles without one", reason.message);
    if (!KT_CUDA(error, cuInit, 0))
        return false;
    if (!KT_CUDA(error, cuDeviceGet, &device, 0))
        return false;
    if (!read_attributes(workload, device, error))
        return false;
    if (!KT_CUDA(error, cuDeviceGetName, gpu->name, sizeof gpu->name, device))
        return false;
    if (!name_driver(gpu, error))
        return false;
    workload->is_open = true;
    return true;
}

/* The stream is a blocking one, and so is ordered with the plain copies. */
static bool make_context(struct kt_workload *workload, struct kt_error *error)
{
    CUdevice device;
    CUcontext context;
    if (!KT_CUDA(error, cuDeviceGet, &device, 0))
        return false;
    if (!KT_CUDA(error, cuDevicePrimaryCtxRetain, &context, device))
        return false;
    if (!KT_CUDA(error, cuCtxSetCurrent, context))
        return false;
    return KT_CUDA(error, cuStreamCreate, &workload->stream, CU_STREAM_DEFAULT);
}

static bool supply_tensor(struct kt_workload *workload, const struct kt_spec_argument *argument,
                          struct kt_workload_tensor *tensor, struct kt_error *error)
{
    tensor->input = (struct kt_tensor){.type = argument->type, .shape = argument->shape};
    tensor->expected = tensor->input;
    if (argument->kind != KT_ARGUMENT_TENSOR)
        return true;
    size_t size = kt_tensor_size(&tensor->input);
    if (!KT_CUDA(error, cuMemAlloc, &tensor->address, size))
        return kt_fail_in(error, "%s, of %s", argument->name, kt_text_bytes(size).text);
    if (argument->file)
        return kt_npy_read(&tensor->input, argument->file, true, error);
    if (!argument->is_input)
        return true;
    if (!kt_tensor_allocate(&tensor->input, error))
        return false;
    /* By its name, so that a tensor keeps its numbers when the spec gains another. */
    uint64_t seed = kt_hash_text(argument->name, workload->spec->seed);
    kt_supply_fill(&argument->supply, seed, &tensor->input);
    return true;
}

bool kt_workload_supply(struct kt_workload *workload, struct kt_error *error)
{
    const struct kt_spec *spec = workload->spec;
    if (workload->is_supplied)
        return true;
    if (!kt_workload_open_gpu(workload, error))
        return false;
    if (!make_context(workload, error))
        return false;
    for (size_t i = 0; i < spec->argument_count; i++)
        if (!supply_tensor(workload, &spec->arguments[i], &workload->tensors[i], error))
            return false;
    if (spec->supply_function.name) {
        if (!kt_host_supply(workload, error))
            return false;
    }
    workload->is_supplied = true;
    return true;
}

static bool reset_tensor(const struct kt_workload_tensor *tensor, bool second_poison,
                         CUstream stream, struct kt_error *error)
{
    size_t size = kt_tensor_size(&tensor->input);
    if (!tensor->address)
        return true;
    if (tensor->input.bytes)
        return KT_CUDA(error, cuMemcpyHtoD, tensor->address, tensor->input.bytes, size);
    uint8_t poison = kt_poison(tensor->input.type, second_poison);
    return KT_CUDA(error, cuMemsetD8Async, tensor->address, poison, size, stream);
}

bool kt_workload_reset(struct kt_workload *workload, bool second_poison, struct kt_error *error)
{
    for (size_t i = 0; i < workload->spec->argument_count; i++)
        if (!reset_tensor(&workload->tensors[i], second_poison, workload->stream, error))
            return false;
    return true;
}

bool kt_workload_download(const struct kt_workload *workload, size_t argument,
                          struct kt_tensor *tensor, struct kt_error *error)
{
    tensor->type = workload->spec->arguments[argument].type;
    tensor->shape = workload->spec->arguments[argument].shape;
    if (!kt_tensor_allocate(tensor, error))
        return false;
    return KT_CUDA(error, cuMemcpyDtoH, tensor->bytes, workload->tensors[argument].address,
                   kt_tensor_size(tensor));
}

bool kt_workload_find_change(const struct kt_workload *workload, size_t argument, bool *changed,
                             struct kt_error *error)
{
    static uint8_t piece[4 << 20];
    const struct kt_workload_tensor *tensor = &workload->tensors[argument];
    size_t total = tensor->input.bytes ? kt_tensor_size(&tensor->input) : 0;
    *changed = false;
    for (size_t at = 0; at < total && !*changed; at += sizeof piece) {
        size_t size = KT_MIN(total - at, sizeof piece);
        if (!KT_CUDA(error, cuMemcpyDtoH, piece, tensor->address + at, size))
            return false;
        *changed = memcmp(piece, tensor->input.bytes + at, size) != 0;
    }
    return true;
}

bool kt_workload_synchronize(const struct kt_workload *workload, struct kt_error *error)
{
    return KT_CUDA(error, cuStreamSynchronize, workload->stream);
}
