/* Launches of a kernel that cannot take a parameter: see struct kt_own_ticket. */
#pragma once

#include "capture/agent/warps/recorder.h"

/* These two stand around each of its launches. The first holds the thread while a launch in another
 * stream still runs, and stops the kernel's recording if that takes too long. */
void kt_own_ticket_acquire(struct kt_traced_kernel *kernel, CUstream stream);
void kt_own_ticket_release(struct kt_traced_kernel *kernel, CUstream stream);
/* Between those, writes the ticket in the stream. A NULL room is none. */
bool kt_own_ticket_write(struct kt_traced_kernel *kernel, const struct kt_room *room,
                         CUstream stream);
/* For a kernel that has become a node of a graph, whose launches the agent cannot keep apart from
 * others. Returns why the node will not record. */
const char *kt_own_ticket_meet_graph(struct kt_traced_kernel *kernel);
