/* The markers that ktrace.cuh leaves under -DKTRACE_MARKERS; docs/records.md lists their forms. */
#pragma once

#include "capture/ptx/module.h"
#include "capture/ptx/probes.h"

/* Writes the probe that a marker asks for. Fails if the marker is of no known form. */
bool kt_ptx_write_header_marker(struct kt_ptx_probes *probes, struct kt_buffer *out,
                                const struct kt_ptx_module *module,
                                const struct kt_ptx_statement *marker, struct kt_error *error);
