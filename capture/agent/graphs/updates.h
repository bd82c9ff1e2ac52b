/* The program's changes to an executable graph. */
#pragma once

#include "capture/agent/graphs/nodes.h"

/* Sets a kernel's node, if the agent has to do with it or with the executable, and says whether it
 * has. `given` is a description of any version, and of this size. */
bool kt_update_kernel_node(CUgraphExec handle, CUgraphNode node, const void *given, size_t size,
                           CUresult *result);
/* The same for a node of any type. */
bool kt_update_any_node(CUgraphExec handle, CUgraphNode node, const CUgraphNodeParams *given,
                        CUresult *result);

/* The driver's call that takes all the nodes of an executable, or of one child, from another graph.
 */
struct kt_update_call {
    CUgraphExec handle;
    CUgraphNode child; /* NULL for the whole */
    CUresult (*issue)(const struct kt_update_call *call, CUgraph graph);
    void *real, *outputs[2]; /* for `issue` */
};

CUresult kt_update_from_graph(const struct kt_update_call *call, CUgraph graph);
/* The `issue` of cuGraphExecUpdate, of its second version, and of
 * cuGraphExecChildGraphNodeSetParams. */
CUresult kt_issue_update(const struct kt_update_call *call, CUgraph graph);
CUresult kt_issue_update_v2(const struct kt_update_call *call, CUgraph graph);
CUresult kt_issue_child_update(const struct kt_update_call *call, CUgraph graph);
