/* Perfetto's protobuf trace: a track for each launch, SM, block and warp. */
#pragma once

#include "analyze/trace.h"

bool kt_perfetto_write(const struct kt_trace *trace, FILE *out, struct kt_error *error);
