/* How other parts of ktrace steer the agent of their process, which they find with dlsym. */
#pragma once

/* Sets the KTRACE_MODE_* bits that `mask` names to those of `bits`, for launches from now on.
 * Returns the mode before, or -1 outside a capture. */
__attribute__((visibility("default"))) int ktrace_agent_change_mode(unsigned mask, unsigned bits);

/* Ends the timeline, since another tool is about to use CUPTI. */
__attribute__((visibility("default"))) void ktrace_agent_release_cupti(void);
#define KT_RELEASE_CUPTI_SYMBOL "ktrace_agent_release_cupti"
