/* The colour of each name: the same in the viewer and in the HTML export. */
#pragma once

#include "model/trace.h"

enum {
    KT_PALETTE_SIZE = 7
};

struct kt_hue {
    uint8_t xterm, ansi;
    const char *css;
    bool dark; /* wants white text */
};

/* Chosen to stay apart under the three common kinds of colour blindness. */
extern const struct kt_hue kt_palette[KT_PALETTE_SIZE];

/* Returns an array to free with each site's place among the trace's names, or NULL without memory.
 * A site's hue is that place modulo KT_PALETTE_SIZE. */
uint32_t *kt_palette_assign(const struct kt_trace *trace);
