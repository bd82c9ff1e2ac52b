#include "capture/agent/graphs/replay.h"

#include "capture/agent/graphs/executable.h"
#include "capture/agent/launch.h"
#include "capture/agent/release1/binding.h"
#include "capture/agent/sampling.h"
#include "capture/agent/streams.h"

#define OTHER_STREAM "its graph was launched into a stream of another context"
#define NOT_WRITTEN "the driver refused the writes that hand a graph its rooms"

struct replay {
    struct kt_executable *executable;
    CUstream stream;
    KT_ARRAY(struct kt_request) requests;
    KT_ARRAY(struct kt_traced_node *) nodes; /* one for each request */
};

static bool add_request(struct replay *replay, struct kt_traced_node *node)
{
    struct kt_request request = {.kernel = node->binding.kernel,
                                 .shape = node->shape,
                                 .is_in_graph = true,
                                 .is_in_loop = node->place.is_in_loop};
    if (!kt_array_reserve(&replay->nodes, replay->nodes.count + 1))
        return false;
    return kt_array_push(&replay->requests, request) && kt_array_push(&replay->nodes, node);
}

static void leave_out(struct kt_executable *executable, struct kt_traced_node *node)
{
    if (!node->is_probed || !node->binding.kernel->twin || executable->is_frozen)
        return;
    struct kt_visit visit = kt_visit_begin(executable->recorder->context->handle);
    kt_traced_node_apply(node, executable->handle, false);
    kt_visit_end(&visit);
}

static void choose_node(struct replay *replay, struct kt_traced_node *node, CUcontext context)
{
    struct kt_traced_kernel *kernel = node->binding.kernel;
    if (!kt_recorder_chooses(kernel, &node->shape)) {
        leave_out(replay->executable, node);
        return;
    }
    const char *reason = kernel->why_unreached;
    if (!reason && kernel->recorder->context->handle != context)
        reason = OTHER_STREAM;
    if (!reason) {
        kt_executable_probe(replay->executable, node, true);
        reason = node->why_unreached;
    }
    if (!reason && !add_request(replay, node))
        reason = "out of memory";
    if (reason)
        kt_recorder_count_unreached(kernel, reason);
}

/* The driver runs an executable's replays in order, whatever their streams. The writes to its
 * tickets must keep that order too. */
static void follow_last_replay(struct replay *replay)
{
    struct kt_executable *executable = replay->executable;
    unsigned long long id = 0;
    kt_driver.cuStreamGetId(replay->stream, &id);
    if (executable->last_replay && id != executable->last_stream)
        kt_driver.cuStreamWaitEvent(replay->stream, executable->last_replay, 0);
    executable->last_stream = id;
}

/* A node that has no room this time must not find the last one's. */
static bool write_tickets(struct replay *replay)
{
    struct kt_ticket_writes writes = {.stream = replay->stream};
    size_t next = 0;
    kt_array_each (node, &replay->executable->nodes) {
        const struct kt_room *room = NULL;
        if (next < replay->nodes.count && replay->nodes.items[next] == node)
            room = replay->requests.items[next++].room;
        if (node->is_probed)
            kt_ticket_write(&writes, &node->ticket, room);
    }
    return kt_ticket_writes_end(&writes);
}

/* The tickets may hold anything now, so they are emptied by other means. */
static void give_up_rooms(struct replay *replay)
{
    struct kt_executable *executable = replay->executable;
    kt_recorder_cancel(executable->recorder, replay->requests.items, replay->requests.count);
    kt_array_each (request, &replay->requests)
        kt_recorder_count_unreached(request->kernel, NOT_WRITTEN);
    replay->requests.count = 0;
    kt_array_each (node, &executable->nodes) {
        node->ticket.is_known = false;
        if (node->is_probed)
            kt_driver.cuMemsetD8Async(node->ticket.address, 0, KTRACE_TICKET_SIZE, replay->stream);
    }
}

static void note_replay(struct kt_executable *executable, CUstream stream)
{
    if (executable->last_replay)
        kt_driver.cuEventDestroy(executable->last_replay);
    executable->last_replay =
        kt_context_new_event(kt_context_of(stream), stream, CU_EVENT_DISABLE_TIMING);
}

static CUresult run(struct replay *replay, __typeof__(cuGraphLaunch) *real)
{
    struct kt_executable *executable = replay->executable;
    CUcontext context = kt_context_of(replay->stream);
    kt_array_each (node, &executable->nodes)
        if (node->binding.kernel)
            choose_node(replay, node, context);
    struct kt_recorder *recorder = executable->recorder;
    if (!recorder)
        return real(executable->handle, replay->stream);

    kt_recorder_reserve(recorder, replay->requests.items, replay->requests.count, replay->stream);
    follow_last_replay(replay);
    kt_array_each (request, &replay->requests)
        if (request->kernel->twin)
            kt_sampling_note_twin();
    if (!write_tickets(replay))
        give_up_rooms(replay);
    CUresult result = real(executable->handle, replay->stream);
    note_replay(executable, replay->stream);
    if (result == CUDA_SUCCESS)
        kt_recorder_submit(recorder, replay->requests.items, replay->requests.count,
                           replay->stream);
    else
        kt_recorder_cancel(recorder, replay->requests.items, replay->requests.count);
    return result;
}

static CUresult replay_graph(__typeof__(cuGraphLaunch) *launch, CUgraphExec handle, CUstream stream)
{
    kt_release1_before_graph_launch(stream);
    struct replay replay = {.executable = kt_executable_lock(handle, false), .stream = stream};
    if (!replay.executable)
        return launch(handle, stream);
    CUresult result = run(&replay, launch);
    kt_executable_unlock(replay.executable);
    kt_array_free(&replay.requests);
    kt_array_free(&replay.nodes);
    return result;
}

CUresult kt_replay(void *real, CUgraphExec handle, CUstream stream)
{
    __typeof__(cuGraphLaunch) *launch = (__typeof__(launch))real;
    if (!kt_agent_has_driver() || kt_stream_is_captured(stream))
        return launch(handle, stream);
    struct kt_sampled_launch sampled = kt_sampling_before_launch(handle, NULL, stream);
    CUresult result = replay_graph(launch, handle, stream);
    kt_sampling_after_launch(&sampled, result == CUDA_SUCCESS);
    if (result == CUDA_SUCCESS)
        kt_streams_note(stream);
    return result;
}
