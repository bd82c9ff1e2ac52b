/* How other parts of ktrace steer the agent of their process, which they find with dlsym. */
#pragma once

/* The values are also those that kernels built with release 1 know. */
enum kt_mode {
    KT_MODE_PAUSED = 1,
    KT_MODE_NO_PAYLOADS = 2
};

/* Sets the KT_MODE_* bits that `mask` names to those of `bits`, for launches from now on.
 * Returns the mode before, or -1 outside a capture. */
__attribute__((visibility("default"))) int ktrace_agent_change_mode(unsigned mask, unsigned bits);

/* Ends the timeline, since another tool is about to use CUPTI. */
__attribute__((visibility("default"))) void ktrace_agent_release_cupti(void);
#define KT_RELEASE_CUPTI_SYMBOL "ktrace_agent_release_cupti"
