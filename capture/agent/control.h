/* How libktrace steers the agent of its process, which it finds with dlsym. */
#pragma once

/* Sets the KTRACE_MODE_* bits that `mask` names to those of `bits`, for launches from now on.
 * Returns the mode before, or -1 outside a capture. */
__attribute__((visibility("default"))) int ktrace_agent_change_mode(unsigned mask, unsigned bits);
