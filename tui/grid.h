/* A screen as plain cells. Views draw here; only terminal.c knows of ncurses. */
#pragma once

#include "base/array.h"
#include "base/error.h"

#include <stdint.h>
#include <stdio.h>

/* Colours by what they mean. KT_COLOUR_HUE + i is entry i of the palette. */
enum kt_colour {
    KT_COLOUR_DEFAULT,
    KT_COLOUR_BLACK,
    KT_COLOUR_WHITE,
    KT_COLOUR_FAINT,
    KT_COLOUR_WARNING,
    KT_COLOUR_HUE
};

struct kt_style {
    uint8_t foreground, background;
    bool bold, reverse;
};

#define KT_STYLE(...) ((struct kt_style){__VA_ARGS__})
#define KT_PLAIN KT_STYLE(0)

struct kt_cell {
    uint32_t character; /* 0 in the second half of a wide one */
    struct kt_style style;
};

struct kt_grid {
    int width, height;
    KT_ARRAY(struct kt_cell) cells;
};

struct kt_area {
    int x, y, width, height;
};

/* Blanks the grid at this size. */
bool kt_grid_reset(struct kt_grid *grid, int width, int height, struct kt_error *error);
void kt_grid_free(struct kt_grid *grid);

/* Drawing outside the grid does nothing. */
void kt_grid_put(struct kt_grid *grid, int x, int y, uint32_t character, struct kt_style style);
void kt_grid_fill(struct kt_grid *grid, int x, int y, int width, uint32_t character,
                  struct kt_style style);
/* Draws what fits in `width` columns, and returns the x after it. Control characters are replaced.
 */
int kt_grid_printf(struct kt_grid *grid, int x, int y, int width, struct kt_style style,
                   const char *format, ...) KT_PRINTF(6);

/* The characters, as lines of UTF-8. */
void kt_grid_dump(const struct kt_grid *grid, FILE *out);
