/* Writes probes, and the variables that they refer to, as PTX. The probes are the header's own. */
#pragma once

#include "base/buffer.h"
#include "capture/include/ktrace_layout.h"
#include "capture/ptx/lines.h"

/* All zeroes, with the first two fields set, is ready for use. */
struct kt_ptx_probes {
    const char *kernel;
    uint32_t architecture; /* of the PTX, as 90 */
    char *row;             /* its symbol */
    struct kt_buffer sites;
    struct kt_map site_by_content;
    uint32_t sites_size;
};

struct kt_ptx_event {
    uint32_t type; /* KTRACE_SITE_*, with the payload's type */
    const char *name;
    struct kt_ptx_source source;
    struct kt_ptx_text payload; /* a register or a number */
};

void kt_ptx_write_control_block(struct kt_buffer *out);
void kt_ptx_write_prologue(struct kt_ptx_probes *probes, struct kt_buffer *out,
                           struct kt_ptx_source source);
void kt_ptx_write_event(struct kt_ptx_probes *probes, struct kt_buffer *out,
                        const struct kt_ptx_event *event);
/* After an event whose pop is far off or never comes. Without it, ptxas would not know the cursor's
 * lag where paths meet, and later probes would have to test it. */
void kt_ptx_write_catch_up(struct kt_buffer *out);
/* Holds the next probe back until a predicate has its value. */
void kt_ptx_write_await(struct kt_buffer *out, struct kt_ptx_text predicate);
void kt_ptx_write_pop(const struct kt_ptx_probes *probes, struct kt_buffer *out);
void kt_ptx_write_epilogue(struct kt_buffer *out);
/* Those of the probes written so far, to stand before the kernel. */
void kt_ptx_write_variables(const struct kt_ptx_probes *probes, struct kt_buffer *out);
void kt_ptx_probes_free(struct kt_ptx_probes *probes);

/* The symbol of a kernel's row, to free; NULL when memory runs out. */
char *kt_ptx_row_symbol(const char *kernel);
