#include "kernels/worker/rig.h"

#include "base/map.h"
#include "kernels/spec/npy.h"
#include "kernels/worker/host_function.h"

#include <dlfcn.h>
#include <string.h>

/* The driver's file is named for its release: libcuda.so.580.65.06. */
static bool name_driver(struct kt_gpu *gpu, struct kt_error *error)
{
    int version;
    Dl_info info;
    if (!KT_CALL(error, cuDriverGetVersion, &version))
        return false;
    char *path =
        dladdr((void *)kt_cuda.cuDriverGetVersion, &info) ? realpath(info.dli_fname, NULL) : NULL;
    snprintf(gpu->driver, sizeof gpu->driver, "CUDA %d.%d, %s", version / 1000, version % 1000 / 10,
             path ? strrchr(path, '/') + 1 : "unknown release");
    free(path);
    return true;
}

bool kt_rig_open(struct kt_rig *rig, struct kt_error *error)
{
    struct kt_gpu *gpu = &rig->gpu;
    const struct {
        int *value;
        CUdevice_attribute attribute;
    } facts[] = {
        {&gpu->major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR},
        {&gpu->minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR},
        {&gpu->sm_count, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT},
        {&gpu->max_shared, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN},
        {&rig->peak_clock_khz, CU_DEVICE_ATTRIBUTE_CLOCK_RATE},
    };
    CUdevice device;
    if (rig->is_open)
        return true;
    if (!kt_cuda_load(error) || !KT_CALL(error, cuInit, 0) ||
        !KT_CALL(error, cuDeviceGet, &device, 0))
        return false;
    for (size_t i = 0; i < KT_COUNT(facts); i++)
        if (!KT_CALL(error, cuDeviceGetAttribute, facts[i].value, facts[i].attribute, device))
            return false;
    return rig->is_open = KT_CALL(error, cuDeviceGetName, gpu->name, sizeof gpu->name, device) &&
                          name_driver(gpu, error);
}

/* The stream is a blocking one, and so is ordered with the plain copies. */
static bool make_context(struct kt_rig *rig, struct kt_error *error)
{
    CUdevice device;
    CUcontext context;
    return KT_CALL(error, cuDeviceGet, &device, 0) &&
           KT_CALL(error, cuDevicePrimaryCtxRetain, &context, device) &&
           KT_CALL(error, cuCtxSetCurrent, context) &&
           KT_CALL(error, cuStreamCreate, &rig->stream, CU_STREAM_DEFAULT);
}

static bool supply_tensor(struct kt_rig *rig, const struct kt_spec_argument *argument,
                          struct kt_rig_tensor *tensor, struct kt_error *error)
{
    tensor->input = tensor->expected =
        (struct kt_tensor){.type = argument->type, .shape = argument->shape};
    if (argument->kind != KT_ARGUMENT_TENSOR)
        return true;
    size_t size = kt_tensor_size(&tensor->input);
    if (!KT_CALL(error, cuMemAlloc, &tensor->address, size))
        return kt_fail_in(error, "%s, of %s", argument->name, kt_text_bytes(size).text);
    if (argument->file)
        return kt_npy_read(&tensor->input, argument->file, true, error);
    if (!argument->is_input)
        return true;
    if (!kt_tensor_allocate(&tensor->input, error))
        return false;
    kt_supply_fill(&argument->supply, kt_hash_text(argument->name, rig->spec->seed),
                   &tensor->input);
    return true;
}

bool kt_rig_supply(struct kt_rig *rig, struct kt_error *error)
{
    if (rig->is_supplied)
        return true;
    if (!kt_rig_open(rig, error) || !make_context(rig, error))
        return false;
    for (size_t i = 0; i < rig->spec->argument_count; i++)
        if (!supply_tensor(rig, &rig->spec->arguments[i], &rig->tensors[i], error))
            return false;
    return rig->is_supplied = !rig->spec->supply_function.name || kt_host_supply(rig, error);
}

bool kt_rig_reset(struct kt_rig *rig, bool second_poison, struct kt_error *error)
{
    for (size_t i = 0; i < rig->spec->argument_count; i++) {
        const struct kt_rig_tensor *tensor = &rig->tensors[i];
        size_t size = kt_tensor_size(&tensor->input);
        if (tensor->address &&
            !(tensor->input.bytes
                  ? KT_CALL(error, cuMemcpyHtoD, tensor->address, tensor->input.bytes, size)
                  : KT_CALL(error, cuMemsetD8Async, tensor->address,
                            kt_poison(tensor->input.type, second_poison), size, rig->stream)))
            return false;
    }
    return true;
}

bool kt_rig_download(const struct kt_rig *rig, size_t argument, struct kt_tensor *tensor,
                     struct kt_error *error)
{
    tensor->type = rig->spec->arguments[argument].type;
    tensor->shape = rig->spec->arguments[argument].shape;
    return kt_tensor_allocate(tensor, error) &&
           KT_CALL(error, cuMemcpyDtoH, tensor->bytes, rig->tensors[argument].address,
                   kt_tensor_size(tensor));
}

bool kt_rig_find_change(const struct kt_rig *rig, size_t argument, bool *changed,
                        struct kt_error *error)
{
    static uint8_t piece[4 << 20];
    const struct kt_rig_tensor *tensor = &rig->tensors[argument];
    size_t total = tensor->input.bytes ? kt_tensor_size(&tensor->input) : 0;
    *changed = false;
    for (size_t at = 0; at < total && !*changed; at += sizeof piece) {
        size_t size = KT_MIN(total - at, sizeof piece);
        if (!KT_CALL(error, cuMemcpyDtoH, piece, tensor->address + at, size))
            return false;
        *changed = memcmp(piece, tensor->input.bytes + at, size) != 0;
    }
    return true;
}

bool kt_rig_finish(const struct kt_rig *rig, struct kt_error *error)
{
    return KT_CALL(error, cuStreamSynchronize, rig->stream);
}

static bool encode_map(const struct kt_rig *rig, size_t index, struct kt_loaded *kernel,
                       struct kt_error *error)
{
    const struct kt_spec_argument *map = &rig->spec->arguments[index];
    const struct kt_plan_argument *planned = &kernel->plan.arguments[index];
    cuuint64_t sizes[KT_MAX_MAP_RANK], strides[KT_MAX_MAP_RANK], stride = kt_type_size(map->type);
    const cuuint32_t steps[KT_MAX_MAP_RANK] = {1, 1, 1, 1, 1};
    for (size_t i = 0; i < map->shape.rank; i++)
        strides[i] = stride *= sizes[i] = (cuuint64_t)map->shape.sizes[map->shape.rank - 1 - i];
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): the driver takes this address as a pointer */
    void *address = (void *)rig->tensors[map->tensor].address;
    return KT_CALL(error, cuTensorMapEncodeTiled, &kernel->maps[index],
                   (CUtensorMapDataType)kt_plan_map_type(map->type), (cuuint32_t)map->shape.rank,
                   address, sizes, strides, planned->box, steps, CU_TENSOR_MAP_INTERLEAVE_NONE,
                   (CUtensorMapSwizzle)planned->swizzle,
                   (CUtensorMapL2promotion)planned->l2_promotion,
                   CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE) ||
           kt_fail_in(error,
                      "the tensor map %s (rows must be multiples of 16 bytes; a box, at most 256 "
                      "a side and no wider than its swizzle)",
                      map->name);
}

/* The driver reads as many bytes as the kernel takes, whatever the spec meant. */
static bool bind_parameter(struct kt_rig *rig, size_t place, size_t index, struct kt_loaded *kernel,
                           struct kt_error *error)
{
    const struct kt_spec_argument *argument = &rig->spec->arguments[index];
    size_t offset, taken, given = sizeof(CUdeviceptr);
    kernel->parameters[place] = &rig->tensors[index].address;
    if (argument->kind == KT_ARGUMENT_SCALAR) {
        kernel->parameters[place] = &kernel->plan.arguments[index].bits;
        given = kt_type_size(argument->type);
    } else if (argument->kind == KT_ARGUMENT_MAP) {
        kernel->parameters[place] = &kernel->maps[index];
        given = sizeof(CUtensorMap);
    }
    if (kt_cuda.cuFuncGetParamInfo(kernel->function, place, &offset, &taken) != CUDA_SUCCESS)
        return kt_fail(error,
                       "it takes %zu arguments, and the spec passes %s too; list them in \"pass\"",
                       place, argument->name);
    if (taken != given)
        return kt_fail(error, "its argument %zu has %zu bytes, and the spec passes %s, of %zu",
                       place + 1, taken, argument->name, given);
    return argument->kind != KT_ARGUMENT_MAP || encode_map(rig, index, kernel, error);
}

static uint64_t cluster_size(const struct kt_plan *plan)
{
    return (uint64_t)plan->cluster[0] * plan->cluster[1] * plan->cluster[2];
}

bool kt_rig_load(struct kt_rig *rig, const struct kt_binary *binary, struct kt_loaded *kernel,
                 struct kt_error *error)
{
    const struct kt_spec_kernel *described =
        binary->is_reference ? &rig->spec->reference : &rig->spec->kernel;
    size_t offset, size;
    kernel->module = NULL;
    kernel->symbol = binary->symbol;
    if (!kt_plan_make(&kernel->plan, rig->spec, described, binary->configuration, &rig->gpu,
                      error) ||
        !KT_CALL(error, cuModuleLoad, &kernel->module, binary->path) ||
        !KT_CALL(error, cuModuleGetFunction, &kernel->function, kernel->module, binary->symbol))
        return false;
    for (size_t i = 0; i < described->passed_count; i++)
        if (!bind_parameter(rig, i, described->passed[i], kernel, error))
            return false;
    if (kt_cuda.cuFuncGetParamInfo(kernel->function, described->passed_count, &offset, &size) ==
        CUDA_SUCCESS)
        return kt_fail(error, "it takes more than the %zu arguments that the spec passes",
                       described->passed_count);
    return (!kernel->plan.shared ||
            KT_CALL(error, cuFuncSetAttribute, kernel->function,
                    CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, (int)kernel->plan.shared)) &&
           (cluster_size(&kernel->plan) <= 8 ||
            KT_CALL(error, cuFuncSetAttribute, kernel->function,
                    CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 1));
}

bool kt_rig_launch(const struct kt_rig *rig, struct kt_loaded *kernel, struct kt_error *error)
{
    const struct kt_plan *plan = &kernel->plan;
    CUlaunchAttribute cluster = {
        .id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION,
        .value.clusterDim = {plan->cluster[0], plan->cluster[1], plan->cluster[2]}};
    CUlaunchConfig launch = {plan->grid[0],  plan->grid[1],         plan->grid[2], plan->block[0],
                             plan->block[1], plan->block[2],        plan->shared,  rig->stream,
                             &cluster,       cluster_size(plan) > 1};
    return KT_CALL(error, cuLaunchKernelEx, &launch, kernel->function, kernel->parameters, NULL);
}

void kt_rig_unload(struct kt_loaded *kernel)
{
    if (kernel->module)
        kt_cuda.cuModuleUnload(kernel->module);
    kernel->module = NULL;
}
