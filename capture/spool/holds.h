/* Places the times for which the agent held a thread, which are the host's, on the GPU's timer. */
#pragma once

#include "capture/spool/spool.h"
#include "model/trace.h"

/* A launch on both clocks. */
struct kt_submission {
    int64_t submitted_ns; /* on the host's */
    int64_t start_ns;     /* on the GPU's */
};

typedef KT_ARRAY(struct kt_submission) kt_submissions;
typedef KT_ARRAY(struct kt_spool_hold) kt_holds;

/* Adds an activity for each hold, of its exact length. It may be placed late, by as long as the
 * promptest launch near it took to start, but never past the start of a launch that followed it.
 * Without a submission nothing can be placed, or is added. All times lie in [0, 2^62).
 * Sorts both lists, and fails only without memory. */
bool kt_holds_place(struct kt_trace *trace, uint32_t device, kt_holds *holds,
                    kt_submissions *submissions);
