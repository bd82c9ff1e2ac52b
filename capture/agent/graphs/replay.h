/* One launch of an executable graph: each of its nodes that records is a launch with a room. */
#pragma once

#include "capture/cuda/driver.h"

/* `real` is cuGraphLaunch, and a default stream is named. Returns what the driver would have. */
CUresult kt_replay(void *real, CUgraphExec handle, CUstream stream);
