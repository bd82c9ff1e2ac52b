/* A screen as plain cells. Views draw here; only terminal.c knows of ncurses. */
#pragma once

#include "base/array.h"
#include "base/error.h"

#include <stdint.h>
#include <stdio.h>

enum {
    KT_HEAT_LEVELS = 8
};

/* Colours by what they mean. KT_COLOUR_HUE + i is entry i of the palette. */
enum kt_colour {
    KT_COLOUR_DEFAULT,
    KT_COLOUR_BLACK,
    KT_COLOUR_WHITE,
    KT_COLOUR_FAINT,
    KT_COLOUR_WARNING,
    KT_COLOUR_GOOD,
    KT_COLOUR_ACCENT,
    KT_COLOUR_BAR,  /* behind headings */
    KT_COLOUR_IDLE, /* a warp's life outside its ranges */
    KT_COLOUR_HEAT,
    KT_COLOUR_HUE = KT_COLOUR_HEAT + KT_HEAT_LEVELS
};

struct kt_style {
    uint8_t foreground, background;
    bool bold, reverse, underline;
};

#define KT_STYLE(...) ((struct kt_style){__VA_ARGS__})
#define KT_PLAIN KT_STYLE(0)
#define KT_BOLD KT_STYLE(.bold = true)
#define KT_INK(colour) KT_STYLE(.foreground = (colour))
#define KT_FAINT KT_INK(KT_COLOUR_FAINT)
#define KT_WARNING KT_STYLE(.foreground = KT_COLOUR_WARNING, .bold = true)
#define KT_HEADING                                                                                 \
    KT_STYLE(.foreground = KT_COLOUR_WHITE, .background = KT_COLOUR_BAR, .bold = true)
#define KT_SELECTED KT_STYLE(.foreground = KT_COLOUR_BLACK, .background = KT_COLOUR_ACCENT)

struct kt_cell {
    uint32_t character; /* 0 in the second half of a wide one */
    struct kt_style style;
};

struct kt_grid {
    int width, height;
    int colours; /* 256, 16 or 0. With 0, a background is shown as reverse video. */
    bool ascii;  /* other characters are replaced as they are drawn */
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
/* Gives cells another style, and leaves their characters. */
void kt_grid_restyle(struct kt_grid *grid, int x, int y, int width, struct kt_style style);

/* These draw what fits in `width` columns, and return the x after it. Control characters are
 * replaced. */
int kt_grid_text(struct kt_grid *grid, int x, int y, int width, struct kt_style style,
                 const char *text);
int kt_grid_printf(struct kt_grid *grid, int x, int y, int width, struct kt_style style,
                   const char *format, ...) KT_PRINTF(6);
/* A name that is too long loses its namespaces and inner template arguments first. */
int kt_grid_name(struct kt_grid *grid, int x, int y, int width, struct kt_style style,
                 const char *name);
/* Draws text that ends just before `right`, and returns where it starts. */
int kt_grid_right(struct kt_grid *grid, int right, int y, struct kt_style style, const char *text);
/* A bar over `share` (0 to 1) of `width`, to an eighth of a cell. Only zero is blank. */
void kt_grid_bar(struct kt_grid *grid, int x, int y, int width, uint8_t colour, double share);
/* The character in one cell of such a bar. */
uint32_t kt_grid_bar_cell(int width, double share, int cell);
/* The same, upright. */
void kt_grid_column(struct kt_grid *grid, struct kt_area area, struct kt_style style, double share);
/* Where the first line of wrapped text ends. */
const char *kt_grid_line_end(const char *text, int width);
/* Breaks text between words, and returns the rows that it needs. `grid` may be NULL. */
int kt_grid_wrap(struct kt_grid *grid, struct kt_area area, struct kt_style style,
                 const char *text);

static inline bool kt_area_holds(struct kt_area area, int x, int y)
{
    return x >= area.x && x < area.x + area.width && y >= area.y && y < area.y + area.height;
}

/* Cuts rows off the top, or the bottom, of an area and returns them. */
struct kt_area kt_area_take_top(struct kt_area *area, int rows);
struct kt_area kt_area_take_bottom(struct kt_area *area, int rows);
