/* Writes probes, and the variables that they refer to, as PTX. The probes are the header's own. */
#pragma once

#include "base/buffer.h"
#include "capture/include/ktrace_layout.h"
#include "capture/ptx/module.h"
#include "model/places.h"

/* Under -rdc, a static kernel's mangled name comes after this, and a name for its file. */
#define KT_LINKED_STATIC_PREFIX "__nv_static_"

/* What a twin's table of sites starts with, for the agent. */
struct kt_twin_facts {
    uint32_t magic;           /* KTRACE_SITE_MAGIC */
    uint32_t parameter_count; /* of the kernel itself */
    uint32_t takes_parameter; /* else it has a handover word of its own */
    uint32_t most_cells;      /* that one warp can fill, or KT_NONE if that is not known */
    uint32_t fixed_block[3];  /* as in a kt_added_parameter */
    uint32_t count_rows;      /* under --auto=memory, how many sites count; else 0 */
};

/* The probes of one twin. All zeroes, with the first three fields set, is ready for use. */
struct kt_ptx_probes {
    const char *kernel;
    uint32_t architecture; /* of the PTX, as 90 */
    struct kt_twin_facts facts;

    bool records_edges; /* the pass records every signal, so markers must not count them again */

    /* What is known of the place that is being written. */
    bool has_lane_0; /* lane 0 gets here too, or a probe before has looked whether it does */
    bool may_repeat;

    struct kt_buffer sites;
    struct kt_map site_by_content;
    uint32_t sites_size;
    struct kt_map row_by_site;

    /* If set, gets each place that is given a probe. Its position is an offset into `ptx`. */
    kt_places *places;
    const char *ptx;
    struct kt_map listed_places;
};

struct kt_ptx_event {
    uint32_t type; /* KTRACE_SITE_*, with the payload's type */
    const char *name;
    struct kt_ptx_source source;
    const char *at;             /* the statement of the PTX that it stands for */
    struct kt_ptx_text payload; /* a register or a number, of the payload's type */
    struct kt_ptx_text token;   /* a register of 32 bits, for a start or an end */
    /* Or else the event is a marker's of ktrace.cuh, which has put the payload's 64 bits in
     * ktrace_value, and a token or two clocks in ktrace_first and ktrace_last. */
    bool is_from_header;
    bool defers_payload;  /* its second cell is the caller's to write, before any other event */
    bool is_for_any_lane; /* it makes an any-lane record, whatever its kind */
    /* An instruction whose guard, if it has one, the event shares; or NULL. Such an event has no
     * payload and is not anchored. */
    const struct kt_ptx_statement *guarded_as;
};

/* These append PTX to `out`, and mark it as failed if memory runs out. */

/* Declares what a module needs once, before its first twin. */
void kt_ptx_write_control_block(struct kt_buffer *out);
/* Finds the warp's slot, and records its start. It comes before any other probe of a twin. */
void kt_ptx_write_prologue(struct kt_ptx_probes *probes, struct kt_buffer *out);
/* Records a push, a mark or a role, and adds its site to the twin's table. A packed site's object
 * must be in ktrace_packed. */
void kt_ptx_write_event(struct kt_ptx_probes *probes, struct kt_buffer *out,
                        const struct kt_ptx_event *event);
/* Only adds its site, and returns that, for a probe that the caller writes. */
uint32_t kt_ptx_add_site(struct kt_ptx_probes *probes, struct kt_buffer *out,
                         const struct kt_ptx_event *event);
/* Ends the innermost open range. */
void kt_ptx_write_pop(struct kt_ptx_probes *probes, struct kt_buffer *out);
/* The same for a spin. Its range ends before the timer is read. */
void kt_ptx_write_spin_end(struct kt_ptx_probes *probes, struct kt_buffer *out);
/* The same for a wait of this type, with no probe between its push and this. */
void kt_ptx_write_wait_end(const struct kt_ptx_probes *probes, struct kt_buffer *out,
                           uint32_t type);
/* Stores a pop that is still in registers. It stands before code that may hang without an event. */
void kt_ptx_write_flush(struct kt_ptx_probes *probes, struct kt_buffer *out);
/* Holds the next probe back until a barrier has let the warp go. */
void kt_ptx_write_fence(struct kt_buffer *out);
/* Holds the next probe back until a predicate has its value. */
void kt_ptx_write_await(struct kt_buffer *out, struct kt_ptx_text predicate);
/* Records the warp's end. One stands on every way out of a twin. */
void kt_ptx_write_epilogue(struct kt_buffer *out);
/* Writes a template of ktrace_probe.h. Its operand %N becomes the register ktrace_N. */
void kt_ptx_write_template(struct kt_buffer *out, const char *template);
/* Declares the variables of the probes written so far, to stand before the twin. */
void kt_ptx_write_variables(const struct kt_ptx_probes *probes, struct kt_buffer *out);
void kt_ptx_probes_free(struct kt_ptx_probes *probes);

/* The symbol of a variable of a kernel's own, to free; NULL when memory runs out. */
char *kt_ptx_variable_symbol(const char *kernel, const char *suffix);
/* The same for a twin, which goes by the whole symbol of its kernel. */
char *kt_ptx_twin_variable_symbol(const char *kernel, const char *suffix);
