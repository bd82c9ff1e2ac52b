/* Perfetto's protobuf trace; docs/exports.md describes its tracks. */
#pragma once

#include "formats/export.h"

/* Fails if cycles are asked for and the trace has none. The caller checks the stream for errors. */
bool kt_perfetto_write(const struct kt_trace *trace, const struct kt_export_options *options,
                       FILE *out, struct kt_error *error);
