#include "capture/agent/launch.h"

#include "capture/agent/counting.h"
#include "capture/agent/release1/binding.h"
#include "capture/agent/sampling.h"
#include "capture/agent/streams.h"
#include "capture/agent/warps/own_ticket.h"
#include "capture/agent/warps/recorder.h"

#define REFUSED "the driver refused to launch it with probes"
#define ON_DEVICES "it was launched by cuLaunchCooperativeKernelMultiDevice"

bool kt_stream_is_captured(CUstream stream)
{
    CUstreamCaptureStatus status;
    return kt_driver.cuStreamIsCapturing(stream, &status) != CUDA_SUCCESS ||
           status != CU_STREAM_CAPTURE_STATUS_NONE;
}

static CUresult issue_with(const struct kt_launch_call *call, CUfunction function,
                           struct kt_parameter parameter, uint64_t handover)
{
    struct kt_extended_arguments extended;
    CUresult result = CUDA_ERROR_OUT_OF_MEMORY;
    if (function != call->function)
        kt_sampling_note_twin();
    if (kt_arguments_extend(&extended, call->arguments, parameter, handover))
        result = call->issue(call, function, extended.arguments);
    kt_arguments_free(&extended);
    return result;
}

static CUresult run_unrecorded(const struct kt_launch_call *call, const struct kt_binding *binding)
{
    return issue_with(call, call->function, binding->parameter, KTRACE_HANDOVER_NONE);
}

static CUresult run_left_out(const struct kt_launch_call *call, const struct kt_binding *binding,
                             const struct kt_shape *shape)
{
    struct kt_timing timing = kt_timing_begin(binding->kernel, shape, false, call->stream);
    CUresult result = run_unrecorded(call, binding);
    kt_timing_end(binding->kernel, timing, result == CUDA_SUCCESS, call->stream);
    return result;
}

static CUresult run_in_room(const struct kt_launch_call *call, const struct kt_request *request)
{
    struct kt_traced_kernel *kernel = request->kernel;
    if (!kernel->parameter.exists && !kt_own_ticket_write(kernel, request->room, call->stream))
        return CUDA_ERROR_NOT_SUPPORTED;
    struct kt_timing timing = kt_timing_begin(kernel, &request->shape, true, call->stream);
    CUresult result = issue_with(call, kernel->twin ? kernel->twin : call->function,
                                 kernel->parameter, kt_room_handover(request->room));
    kt_timing_end(kernel, timing, result == CUDA_SUCCESS, call->stream);
    if (!kernel->parameter.exists)
        kt_own_ticket_write(kernel, NULL, call->stream);
    return result;
}

static CUresult run_recorded(const struct kt_launch_call *call, const struct kt_binding *binding,
                             const struct kt_shape *shape)
{
    struct kt_traced_kernel *kernel = binding->kernel;
    struct kt_request request = {
        .kernel = kernel, .shape = *shape, .may_overlap = call->may_overlap};
    request.arguments = kt_kernel_hash_arguments(kernel, call->arguments);
    kt_recorder_reserve(kernel->recorder, &request, 1, call->stream);
    if (!request.room)
        return run_unrecorded(call, binding);
    if (run_in_room(call, &request) == CUDA_SUCCESS) {
        kt_recorder_submit(kernel->recorder, &request, 1, call->stream);
        return CUDA_SUCCESS;
    }
    /* The program's own launch says whose fault it was. */
    kt_recorder_cancel(kernel->recorder, &request, 1);
    CUresult result = run_unrecorded(call, binding);
    if (result == CUDA_SUCCESS)
        kt_recorder_count_unreached(kernel, REFUSED);
    return result;
}

static CUresult run_counted(const struct kt_launch_call *call, const struct kt_binding *binding,
                            struct kt_traced_kernel *counter)
{
    struct kt_binding counted = {.parameter = binding->parameter, .kernel = counter};
    struct kt_shape shape = call->shape;
    kt_kernel_prepare(counter, &shape);
    return run_recorded(call, &counted, &shape);
}

static CUresult run_traced(const struct kt_launch_call *call, const struct kt_binding *binding)
{
    struct kt_traced_kernel *kernel = binding->kernel;
    struct kt_shape shape = call->shape;
    kt_kernel_prepare(kernel, &shape);
    if (!kt_recorder_admits(kernel, &shape))
        return run_left_out(call, binding, &shape);
    struct kt_traced_kernel *counter = kt_counting_choose(kernel, &shape);
    if (counter)
        return run_counted(call, binding, counter);
    if (!kt_recorder_is_within_quota(kernel, &shape))
        return run_left_out(call, binding, &shape);
    const char *reason = kernel->why_unreached;
    if (!reason)
        return run_recorded(call, binding, &shape);
    kt_recorder_count_unreached(kernel, reason);
    return run_unrecorded(call, binding);
}

static CUresult run_bound(const struct kt_launch_call *call, struct kt_binding binding)
{
    if (binding.release1)
        kt_release1_before_launch(binding.release1, call->stream, call->may_overlap);
    /* A node of a graph gets its rooms as the graph is launched. */
    if (!binding.kernel || kt_stream_is_captured(call->stream))
        return run_unrecorded(call, &binding);
    if (binding.kernel->parameter.exists)
        return run_traced(call, &binding);
    kt_own_ticket_acquire(binding.kernel, call->stream);
    CUresult result = run_traced(call, &binding);
    kt_own_ticket_release(binding.kernel, call->stream);
    return result;
}

CUresult kt_launch(const struct kt_launch_call *call)
{
    if (!kt_agent_has_driver())
        return call->issue(call, call->function, call->arguments);
    struct kt_binding binding = kt_binding_find(call->function, kt_context_of(call->stream));
    struct kt_sampled_launch sampled =
        kt_sampling_before_launch(call->function, &call->shape, call->stream);
    CUresult result = run_bound(call, binding);
    kt_sampling_after_launch(&sampled, result == CUDA_SUCCESS);
    if (result == CUDA_SUCCESS)
        kt_streams_note(call->stream);
    return result;
}

#define SHAPE_ARGUMENTS(shape)                                                                     \
    (shape).grid[0], (shape).grid[1], (shape).grid[2], (shape).block[0], (shape).block[1],         \
        (shape).block[2], (shape).dynamic_shared

static CUresult issue_kernel(const struct kt_launch_call *call, CUfunction function,
                             struct kt_arguments arguments)
{
    __typeof__(cuLaunchKernel) *real = (__typeof__(real))call->real;
    return real(function, SHAPE_ARGUMENTS(call->shape), call->stream, arguments.pointers,
                arguments.extra);
}

CUresult kt_launch_kernel(void *real, CUfunction function, struct kt_shape shape, CUstream stream,
                          struct kt_arguments arguments)
{
    return kt_launch(&(struct kt_launch_call){.function = function,
                                              .shape = shape,
                                              .stream = stream,
                                              .arguments = arguments,
                                              .issue = issue_kernel,
                                              .real = real});
}

static CUresult issue_cooperative(const struct kt_launch_call *call, CUfunction function,
                                  struct kt_arguments arguments)
{
    __typeof__(cuLaunchCooperativeKernel) *real = (__typeof__(real))call->real;
    return real(function, SHAPE_ARGUMENTS(call->shape), call->stream, arguments.pointers);
}

CUresult kt_launch_cooperative(void *real, CUfunction function, struct kt_shape shape,
                               CUstream stream, void **pointers)
{
    return kt_launch(&(struct kt_launch_call){.function = function,
                                              .shape = shape,
                                              .stream = stream,
                                              .arguments.pointers = pointers,
                                              .issue = issue_cooperative,
                                              .real = real});
}

static CUresult issue_configured(const struct kt_launch_call *call, CUfunction function,
                                 struct kt_arguments arguments)
{
    __typeof__(cuLaunchKernelEx) *real = (__typeof__(real))call->real;
    return real(call->config, function, arguments.pointers, arguments.extra);
}

static void read_attribute(struct kt_launch_call *call, const CUlaunchAttribute *attribute)
{
    if (attribute->id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION)
        call->may_overlap = true;
    if (attribute->id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION) {
        call->shape.cluster[0] = attribute->value.clusterDim.x;
        call->shape.cluster[1] = attribute->value.clusterDim.y;
        call->shape.cluster[2] = attribute->value.clusterDim.z;
    }
}

CUresult kt_launch_configured(void *real, const CUlaunchConfig *config, CUstream default_stream,
                              CUfunction function, struct kt_arguments arguments)
{
    struct kt_launch_call call = {.function = function,
                                  .arguments = arguments,
                                  .issue = issue_configured,
                                  .real = real,
                                  .config = config};
    if (!config)
        return issue_configured(&call, function, arguments);
    call.stream = config->hStream ? config->hStream : default_stream;
    call.shape =
        (struct kt_shape){.grid = {config->gridDimX, config->gridDimY, config->gridDimZ},
                          .block = {config->blockDimX, config->blockDimY, config->blockDimZ},
                          .dynamic_shared = config->sharedMemBytes};
    for (unsigned i = 0; config->attrs && i < config->numAttrs; i++)
        read_attribute(&call, &config->attrs[i]);
    return kt_launch(&call);
}

static bool prepare_on_device(CUDA_LAUNCH_PARAMS *launch, struct kt_extended_arguments *extended)
{
    CUcontext context = launch->hStream ? kt_context_of(launch->hStream) : NULL;
    struct kt_binding binding = kt_binding_find(launch->function, context);
    if (binding.kernel)
        kt_recorder_count_unreached(binding.kernel, ON_DEVICES);
    bool prepared = kt_arguments_extend(extended, (struct kt_arguments){launch->kernelParams, NULL},
                                        binding.parameter, KTRACE_HANDOVER_NONE);
    launch->kernelParams = extended->arguments.pointers;
    return prepared;
}

CUresult kt_launch_on_devices(void *real, CUDA_LAUNCH_PARAMS *launches, unsigned count,
                              unsigned flags)
{
    CUresult (*launch)(CUDA_LAUNCH_PARAMS *, unsigned, unsigned) = (__typeof__(launch))real;
    if (!launches || !count || !kt_agent_has_driver())
        return launch(launches, count, flags);
    CUDA_LAUNCH_PARAMS *copies = calloc(count, sizeof *copies);
    struct kt_extended_arguments *extended = calloc(count, sizeof *extended);
    bool prepared = copies && extended;
    for (unsigned i = 0; prepared && i < count; i++) {
        copies[i] = launches[i];
        prepared = prepare_on_device(&copies[i], &extended[i]);
    }
    CUresult result = prepared ? launch(copies, count, flags) : CUDA_ERROR_OUT_OF_MEMORY;
    for (unsigned i = 0; extended && i < count; i++)
        kt_arguments_free(&extended[i]);
    free(extended);
    free(copies);
    return result;
}
