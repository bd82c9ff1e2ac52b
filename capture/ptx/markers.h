/* Comment markers, as docs/auto.md describes them:   // ktrace: push "name" u32 %r1 */
#pragma once

#include "capture/ptx/module.h"
#include "capture/ptx/probes.h"

/* Writes the probe that a marker asks for. Fails if the marker is misspelt. */
bool kt_ptx_write_marker(struct kt_ptx_probes *probes, struct kt_buffer *out,
                         const struct kt_ptx_module *module, const struct kt_ptx_statement *marker,
                         struct kt_error *error);
