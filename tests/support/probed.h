/* For the GPU tests of --auto. */
#pragma once

#include "tests/support/inspect.h"

struct total {
    size_t count;
    uint64_t ticks;
};

/* Over the spans of the loaded launch whose names start with `kind`; KT_NONE is every warp. */
struct total total_of(const char *kind, uint32_t warp);
/* Captures a command, which must print what it does without ktrace. */
void capture_same_output(const char *options, const char *command);
/* The same, and no launch may have a problem. */
void capture_unchanged(const char *options, const char *command);
/* Skips the test unless the GPU's machine code can be patched. It may replace the open trace. */
void need_patcher(void);
/* No warp of the loaded launch leaves a block's barrier before the last has come to it. Returns how
 * many barriers were passed. */
size_t check_barriers(void);
