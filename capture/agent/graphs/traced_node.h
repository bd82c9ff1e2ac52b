/* A node of an executable graph whose kernel records. It keeps a copy of its arguments, so that it
 * can be changed between the program's own code and the code with probes. */
#pragma once

#include "capture/agent/graphs/nodes.h"
#include "capture/agent/warps/tickets.h"

struct kt_traced_node {
    struct kt_node_place place;
    struct kt_binding
        binding; /* without a kernel once the node was set to one that does not record */
    kt_node_description description; /* without its arguments */
    struct kt_shape shape;           /* that will run */
    struct kt_buffer arguments;      /* packed */
    struct kt_ticket ticket;         /* its address is 0 until it is first needed */
    const char *why_unreached;       /* set if it cannot record */
    bool is_probed;                  /* it reads its ticket */
};

/* `binding` has a kernel. Needs kt_traced_node_free. */
struct kt_traced_node kt_traced_node_make(struct kt_node_place place, struct kt_binding binding,
                                          const kt_node_description *description);
/* Sets the node in an executable graph, or with NULL in its own graph, to run with probes or
 * without. With probes it needs a ticket. */
CUresult kt_traced_node_apply(struct kt_traced_node *node, CUgraphExec executable, bool is_probed);
void kt_traced_node_free(struct kt_traced_node *node);
