/* Captures a configuration, compiled with its annotations. */
#pragma once

#include "kernels/harness/runner.h"

/* `output` becomes a capture's directory. Fails, saying why, if nothing was recorded. */
bool kt_trace_configuration(struct kt_runner *runner, uint32_t configuration, const char *output,
                            struct kt_error *error);
