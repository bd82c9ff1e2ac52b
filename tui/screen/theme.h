/* What a style looks like on a terminal with 256, 16 or no colours. */
#pragma once

#include "tui/screen/grid.h"

struct kt_look {
    int foreground, background; /* the terminal's numbers; -1 for its default */
    bool bold, reverse, underline;
};

/* Without colours, a heading's background becomes an underline, and any other reverse video. */
struct kt_look kt_theme_look(struct kt_style style, int colours);
/* Black or white, whichever reads better on this background. */
uint8_t kt_theme_ink_on(uint8_t background);
/* The grid as lines of UTF-8, with escape sequences if it has colours. */
void kt_theme_print(const struct kt_grid *grid, FILE *out);
