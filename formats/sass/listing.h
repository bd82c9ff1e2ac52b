/* One kernel's PTX and SASS, with the source lines that each instruction came from. */
#pragma once

#include "base/file.h"
#include "model/trace.h"

struct kt_code_place {
    uint32_t file, line; /* an index into the listing's files */
};

/* An instruction or a label. */
struct kt_sass_line {
    const char *text;
    uint32_t offset;   /* KT_NONE for a label */
    uint32_t ptx_line; /* from 1; 0 when unknown */
    /* Its place, and then each place that this was inlined at. */
    uint32_t first_place, place_count;
    bool is_spill; /* or a refill */
    bool is_probe; /* it came from ktrace's own headers, or from the PTX pass */
};

/* All zeroes is empty. */
struct kt_listing {
    kt_strings files;
    KT_ARRAY(struct kt_code_place) places;
    KT_ARRAY(struct kt_sass_line) sass;
    KT_ARRAY(const char *) ptx; /* the kernel's lines */
    uint32_t first_ptx_line;    /* the number of the first of them */
    struct kt_error no_sass;    /* why there is none, or "" */

    struct kt_buffer sass_text, ptx_text;
    struct kt_label ptx_section;
};

/* Fails if the trace lacks the kernel's code. If only the SASS cannot be had, `no_sass` says why.
 */
bool kt_listing_load(struct kt_listing *listing, const struct kt_trace *trace,
                     const struct kt_kernel *kernel, struct kt_error *error);
/* Reads the `sass_text` of a listing, which is nvdisasm's. Fails only without memory. */
bool kt_listing_parse(struct kt_listing *listing);
void kt_listing_free(struct kt_listing *listing);

/* Whether an instruction came from these lines of a file, directly or by inlining. */
bool kt_listing_is_from(const struct kt_listing *listing, const struct kt_sass_line *line,
                        uint32_t file, uint32_t first, uint32_t last);

struct kt_opcode_count {
    struct kt_label opcode; /* "LDG", without modifiers */
    uint32_t count;
};

/* Of the code as compiled, not as executed. The most frequent comes first. */
struct kt_instruction_mix {
    uint32_t instructions, spills, probes; /* probes count nowhere else */
    KT_ARRAY(struct kt_opcode_count) opcodes;
};

/* `chosen` has an item for each line of SASS. Fails only without memory. */
bool kt_listing_mix(const struct kt_listing *listing, const bool *chosen,
                    struct kt_instruction_mix *mix);

/* Finds the definition of a function in PTX, from the start of its line. Returns NULL if absent. */
const char *kt_ptx_find_function(const char *ptx, const char *symbol, size_t *length);
