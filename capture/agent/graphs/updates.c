#include "capture/agent/graphs/updates.h"

#include "capture/agent/graphs/executable.h"

#define NOT_COPIED "its graph was updated from one that could not be copied"

/* A node that no longer records keeps its place, without a kernel. */
static void replace_node(struct kt_executable *executable, struct kt_traced_node *old,
                         struct kt_traced_node fresh)
{
    if (old) {
        kt_executable_retire(executable, old);
        *old = fresh;
    } else if (fresh.binding.kernel && kt_array_push(&executable->nodes, fresh)) {
        kt_map_set(&executable->node_by_handle, (uintptr_t)fresh.place.node,
                   (uint32_t)executable->nodes.count - 1);
    }
}

static CUresult set_unrecorded(CUgraphExec handle, CUgraphNode node, const void *given, size_t size)
{
    struct kt_node_edit edit;
    const kt_node_description *description = kt_node_edit_kernel(&edit, given, size);
    CUresult result = kt_driver.cuGraphExecKernelNodeSetParams(handle, node, description);
    kt_node_edit_end(&edit);
    return result;
}

static CUresult set_node(struct kt_executable *executable, CUgraphNode handle,
                         struct kt_binding binding, const kt_node_description *description)
{
    uint32_t index = kt_map_get(&executable->node_by_handle, (uintptr_t)handle);
    struct kt_traced_node *old = index == KT_NONE ? NULL : &executable->nodes.items[index];
    struct kt_traced_node fresh = {.place = old ? old->place : kt_node_unknown_place(handle)};
    if (binding.kernel) {
        fresh = kt_traced_node_make(fresh.place, binding, description);
        kt_executable_probe(executable, &fresh, true);
    }
    /* Without probes, the driver gives the program's own call its answer. */
    CUresult result = CUDA_SUCCESS;
    if (!fresh.is_probed)
        result = set_unrecorded(executable->handle, handle, description, sizeof *description);
    if (result == CUDA_SUCCESS)
        replace_node(executable, old, fresh);
    else
        kt_executable_retire(executable, &fresh);
    return result;
}

bool kt_update_kernel_node(CUgraphExec handle, CUgraphNode node, const void *given, size_t size,
                           CUresult *result)
{
    if (!handle || !node || !given || !kt_agent_has_driver())
        return false;
    kt_node_description description = kt_node_description_of(given, size);
    struct kt_binding binding = kt_node_binding(&description);
    struct kt_executable *executable = kt_executable_lock(handle, binding.kernel);
    if (executable) {
        *result = set_node(executable, node, binding, &description);
        kt_executable_unlock(executable);
    } else if (binding.parameter.exists) {
        *result = set_unrecorded(handle, node, given, size);
    }
    return executable || binding.parameter.exists;
}

CUresult kt_issue_child_update(const struct kt_update_call *call, CUgraph graph)
{
    return kt_driver.cuGraphExecChildGraphNodeSetParams(call->handle, call->child, graph);
}

bool kt_update_any_node(CUgraphExec handle, CUgraphNode node, const CUgraphNodeParams *given,
                        CUresult *result)
{
    if (!given || !kt_agent_has_driver())
        return false;
    if (given->type == CU_GRAPH_NODE_TYPE_KERNEL)
        return kt_update_kernel_node(handle, node, &given->kernel, sizeof given->kernel, result);
    if (given->type != CU_GRAPH_NODE_TYPE_GRAPH)
        return false;
    struct kt_update_call call = {.handle = handle, .child = node, .issue = kt_issue_child_update};
    *result = kt_update_from_graph(&call, given->graph.graph);
    return true;
}

static void retire_all(struct kt_executable *executable, kt_traced_nodes *nodes)
{
    kt_array_each (node, nodes)
        kt_executable_retire(executable, node);
    kt_array_free(nodes);
}

/* The probes go into a copy. The program may hold pointers into its own graph's arguments, which
 * any change would leave dangling. */
static bool update_from_copy(struct kt_executable *executable, const struct kt_update_call *call,
                             CUgraph graph, kt_traced_nodes *nodes)
{
    CUgraph copy;
    if (kt_driver.cuGraphClone(&copy, graph) != CUDA_SUCCESS)
        return false;
    kt_traced_nodes probed = {0};
    kt_executable_read_nodes(copy, (struct kt_node_place){.holder = call->child}, &probed);
    kt_array_each (node, &probed)
        kt_executable_probe(executable, node, false);
    bool updated = call->issue(call, copy) == CUDA_SUCCESS;
    kt_driver.cuGraphDestroy(copy);
    retire_all(executable, updated ? nodes : &probed);
    if (updated)
        *nodes = probed;
    return updated;
}

/* The nodes that were replaced may stay listed, if it cannot be told which they are: a room that no
 * warp starts in is taken for a node that did not run. */
static void take_nodes(struct kt_executable *executable, CUgraphNode child, kt_traced_nodes *nodes)
{
    struct kt_map by_handle = {0};
    kt_array_each (node, &executable->nodes) {
        uint64_t handle = (uintptr_t)node->place.node;
        uint32_t index = (uint32_t)(node - executable->nodes.items);
        bool stays = child && node->place.holder != child && node->binding.kernel;
        if (!stays || !kt_array_push(nodes, *node))
            kt_executable_retire(executable, node);
        else if (kt_map_get(&executable->node_by_handle, handle) == index)
            kt_map_set(&by_handle, handle, (uint32_t)nodes->count - 1);
    }
    kt_array_free(&executable->nodes);
    kt_map_free(&executable->node_by_handle);
    executable->node_by_handle = by_handle;
    executable->nodes = *nodes;
    executable->is_frozen = true;
}

static CUresult update(struct kt_executable *executable, const struct kt_update_call *call,
                       CUgraph graph, kt_traced_nodes *nodes)
{
    CUresult result = CUDA_SUCCESS;
    if (call->child)
        kt_executable_freeze(executable);
    if (!nodes->count || !update_from_copy(executable, call, graph, nodes)) {
        result = call->issue(call, graph);
        kt_array_each (node, nodes)
            node->why_unreached = NOT_COPIED;
    }
    if (result == CUDA_SUCCESS)
        take_nodes(executable, call->child, nodes);
    else
        retire_all(executable, nodes);
    return result;
}

CUresult kt_update_from_graph(const struct kt_update_call *call, CUgraph graph)
{
    kt_traced_nodes nodes = {0};
    if (!call->handle || !graph || !kt_agent_has_driver())
        return call->issue(call, graph);
    kt_executable_read_nodes(graph, (struct kt_node_place){.holder = call->child}, &nodes);
    struct kt_executable *executable = kt_executable_lock(call->handle, nodes.count);
    if (!executable) {
        kt_array_each (node, &nodes)
            kt_traced_node_free(node);
        kt_array_free(&nodes);
        return call->issue(call, graph);
    }
    CUresult result = update(executable, call, graph, &nodes);
    kt_executable_unlock(executable);
    return result;
}

CUresult kt_issue_update(const struct kt_update_call *call, CUgraph graph)
{
    CUresult (*real)(CUgraphExec, CUgraph, void *, void *) = (__typeof__(real))call->real;
    return real(call->handle, graph, call->outputs[0], call->outputs[1]);
}

CUresult kt_issue_update_v2(const struct kt_update_call *call, CUgraph graph)
{
    CUresult (*real)(CUgraphExec, CUgraph, void *) = (__typeof__(real))call->real;
    return real(call->handle, graph, call->outputs[0]);
}
