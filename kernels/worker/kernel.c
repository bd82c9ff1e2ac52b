#include "kernels/worker/kernel.h"

static bool encode_map(const struct kt_workload *workload, size_t index,
                       struct kt_loaded_kernel *kernel, struct kt_error *error)
{
    const struct kt_spec_argument *map = &workload->spec->arguments[index];
    const struct kt_plan_argument *planned = &kernel->plan.arguments[index];
    const cuuint32_t steps[KT_MAX_MAP_RANK] = {1, 1, 1, 1, 1};

    /* The driver lists dimensions from the innermost, and strides from the one after that. */
    cuuint64_t sizes[KT_MAX_MAP_RANK];
    cuuint64_t strides[KT_MAX_MAP_RANK];
    cuuint64_t stride = kt_type_size(map->type);
    for (size_t i = 0; i < map->shape.rank; i++) {
        sizes[i] = (cuuint64_t)map->shape.sizes[map->shape.rank - 1 - i];
        stride *= sizes[i];
        strides[i] = stride;
    }

    /* NOLINTNEXTLINE(performance-no-int-to-ptr): the driver takes this address as a pointer */
    void *address = (void *)workload->tensors[map->tensor].address;
    if (!KT_CUDA(error, cuTensorMapEncodeTiled, &kernel->maps[index],
                 (CUtensorMapDataType)kt_plan_map_type(map->type), (cuuint32_t)map->shape.rank,
                 address, sizes, strides, planned->box, steps, CU_TENSOR_MAP_INTERLEAVE_NONE,
                 (CUtensorMapSwizzle)planned->swizzle,
                 (CUtensorMapL2promotion)planned->l2_promotion, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE))
        return kt_fail_in(error,
                          "the tensor map %s (rows must be multiples of 16 bytes; a box, at most "
                          "256 a side and no wider than its swizzle)",
                          map->name);
    return true;
}

/* Returns false if the kernel has no parameter at that position. */
static bool find_parameter_size(const struct kt_loaded_kernel *kernel, size_t position,
                                size_t *size)
{
    size_t offset;
    return kt_driver.cuFuncGetParamInfo(kernel->function, position, &offset, size) == CUDA_SUCCESS;
}

/* Passes the spec's argument `index` at `position`. The sizes must agree, since the driver reads as
 * many bytes as the kernel takes, whatever the spec meant. */
static bool bind_parameter(struct kt_workload *workload, size_t position, size_t index,
                           struct kt_loaded_kernel *kernel, struct kt_error *error)
{
    const struct kt_spec_argument *argument = &workload->spec->arguments[index];
    size_t given;
    if (argument->kind == KT_ARGUMENT_SCALAR) {
        kernel->parameters[position] = &kernel->plan.arguments[index].bits;
        given = kt_type_size(argument->type);
    } else if (argument->kind == KT_ARGUMENT_MAP) {
        kernel->parameters[position] = &kernel->maps[index];
        given = sizeof(CUtensorMap);
    } else {
        kernel->parameters[position] = &workload->tensors[index].address;
        given = sizeof(CUdeviceptr);
    }

    size_t taken;
    if (!find_parameter_size(kernel, position, &taken))
        return kt_fail(error,
                       "it takes %zu arguments, and the spec passes %s too; list them in \"pass\"",
                       position, argument->name);
    if (taken != given)
        return kt_fail(error, "its argument %zu has %zu bytes, and the spec passes %s, of %zu",
                       position + 1, taken, argument->name, given);
    if (argument->kind == KT_ARGUMENT_MAP)
        return encode_map(workload, index, kernel, error);
    return true;
}

static bool bind_parameters(struct kt_workload *workload, const struct kt_spec_kernel *described,
                            struct kt_loaded_kernel *kernel, struct kt_error *error)
{
    for (size_t i = 0; i < described->passed_count; i++)
        if (!bind_parameter(workload, i, described->passed[i], kernel, error))
            return false;
    size_t size;
    if (find_parameter_size(kernel, described->passed_count, &size))
        return kt_fail(error, "it takes more than the %zu arguments that the spec passes",
                       described->passed_count);
    return true;
}

/* A kernel must opt in to much shared memory, and to large clusters. */
static bool raise_limits(const struct kt_loaded_kernel *kernel, struct kt_error *error)
{
    if (kernel->plan.shared) {
        if (!KT_CUDA(error, cuFuncSetAttribute, kernel->function,
                     CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, (int)kernel->plan.shared))
            return false;
    }
    if (kt_plan_cluster_size(&kernel->plan) <= KT_PORTABLE_CLUSTER_SIZE)
        return true;
    return KT_CUDA(error, cuFuncSetAttribute, kernel->function,
                   CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 1);
}

bool kt_kernel_load(struct kt_workload *workload, const struct kt_binary *binary,
                    struct kt_loaded_kernel *kernel, struct kt_error *error)
{
    const struct kt_spec *spec = workload->spec;
    const struct kt_spec_kernel *described =
        binary->is_reference ? &spec->reference : &spec->kernel;
    kernel->module = NULL;
    kernel->symbol = binary->symbol;
    if (!kt_plan_make(&kernel->plan, spec, described, binary->configuration, &workload->gpu, error))
        return false;
    if (!KT_CUDA(error, cuModuleLoad, &kernel->module, binary->path))
        return false;
    if (!KT_CUDA(error, cuModuleGetFunction, &kernel->function, kernel->module, binary->symbol))
        return false;
    if (!bind_parameters(workload, described, kernel, error))
        return false;
    return raise_limits(kernel, error);
}

bool kt_kernel_launch(const struct kt_workload *workload, struct kt_loaded_kernel *kernel,
                      struct kt_error *error)
{
    const struct kt_plan *plan = &kernel->plan;
    CUlaunchAttribute cluster = {
        .id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION,
        .value.clusterDim = {plan->cluster[0], plan->cluster[1], plan->cluster[2]}};
    CUlaunchConfig launch = {
        .gridDimX = plan->grid[0],
        .gridDimY = plan->grid[1],
        .gridDimZ = plan->grid[2],
        .blockDimX = plan->block[0],
        .blockDimY = plan->block[1],
        .blockDimZ = plan->block[2],
        .sharedMemBytes = plan->shared,
        .hStream = workload->stream,
        .attrs = &cluster,
        .numAttrs = kt_plan_cluster_size(plan) > 1 ? 1 : 0,
    };
    return KT_CUDA(error, cuLaunchKernelEx, &launch, kernel->function, kernel->parameters, NULL);
}

bool kt_kernel_run_fresh(struct kt_workload *workload, struct kt_loaded_kernel *kernel,
                         bool second_poison, struct kt_error *error)
{
    if (!kt_workload_reset(workload, second_poison, error))
        return false;
    if (!kt_kernel_launch(workload, kernel, error))
        return false;
    return kt_workload_synchronize(workload, error);
}

void kt_kernel_unload(struct kt_loaded_kernel *kernel)
{
    if (kernel->module)
        kt_driver.cuModuleUnload(kernel->module);
    kernel->module = NULL;
}
