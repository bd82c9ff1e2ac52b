#include "tui/screen/theme.h"

#include "analyze/raster/palette.h"

#include <string.h>

enum {
    BASIC_YELLOW = 3
};

static const struct shade {
    int rich, basic;
    bool dark;
} shades[KT_COLOUR_HUE] = {
    [KT_COLOUR_DEFAULT] = {-1, -1, true},
    [KT_COLOUR_BLACK] = {16, 0, true},
    [KT_COLOUR_WHITE] = {231, 7, false},
    [KT_COLOUR_FAINT] = {245, -1, false},
    [KT_COLOUR_WARNING] = {203, 1, false},
    [KT_COLOUR_GOOD] = {71, 2, false},
    [KT_COLOUR_ACCENT] = {74, 6, false},
    [KT_COLOUR_BAR] = {237, 4, true},
    [KT_COLOUR_IDLE] = {239, -1, true},
    /* Lightness rises all the way, so that the order holds without hue. */
    [KT_COLOUR_HEAT] = {17, 4, true},
    {54, 4, true},
    {90, 5, true},
    {125, 5, true},
    {161, 1, true},
    {202, 1, false},
    {214, 3, false},
    {220, 3, false},
};

static struct shade shade_of(uint8_t colour)
{
    if (colour < KT_COLOUR_HUE)
        return shades[colour];
    const struct kt_hue *hue = &kt_palette[colour - KT_COLOUR_HUE];
    return (struct shade){hue->xterm, hue->ansi, hue->dark};
}

struct kt_look kt_theme_look(struct kt_style style, int colours)
{
    struct shade foreground = shade_of(style.foreground), background = shade_of(style.background);
    struct kt_look look = {-1, -1, style.bold, style.reverse, style.underline};
    if (colours) {
        look.foreground = colours >= 256 ? foreground.rich : foreground.basic;
        look.background = colours >= 256 ? background.rich : background.basic;
        /* Cyan does not stand out on blue. */
        if (colours < 256 && style.foreground == KT_COLOUR_ACCENT &&
            style.background == KT_COLOUR_BAR)
            look.foreground = BASIC_YELLOW;
    } else if (style.background == KT_COLOUR_BAR) {
        look.underline = true;
    } else {
        look.reverse ^= style.background != KT_COLOUR_DEFAULT;
    }
    return look;
}

uint8_t kt_theme_ink_on(uint8_t background)
{
    return shade_of(background).dark ? KT_COLOUR_WHITE : KT_COLOUR_BLACK;
}

/* `layer` is 3 for the foreground and 4 for the background, as in the escape sequence. */
static void print_colour(int colour, int layer, FILE *out)
{
    if (colour >= 8)
        fprintf(out, ";%d8;5;%d", layer, colour);
    else if (colour >= 0)
        fprintf(out, ";%d%d", layer, colour);
}

static void print_look(struct kt_look look, FILE *out)
{
    fputs("\033[0", out);
    if (look.bold)
        fputs(";1", out);
    if (look.underline)
        fputs(";4", out);
    if (look.reverse)
        fputs(";7", out);
    print_colour(look.foreground, 3, out);
    print_colour(look.background, 4, out);
    fputc('m', out);
}

static void print_row(const struct kt_grid *grid, const struct kt_cell *row, FILE *out)
{
    int used = grid->width;
    while (!grid->colours && used && row[used - 1].character == ' ')
        used--;
    for (int x = 0; x < used; x++) {
        bool changes_style =
            x == 0 || memcmp(&row[x].style, &row[x - 1].style, sizeof row->style) != 0;
        if (grid->colours && changes_style)
            print_look(kt_theme_look(row[x].style, grid->colours), out);
        fputs(kt_text_encode(row[x].character).text, out);
    }
    fputs(grid->colours ? "\033[0m\n" : "\n", out);
}

void kt_theme_print(const struct kt_grid *grid, FILE *out)
{
    for (int y = 0; y < grid->height; y++)
        print_row(grid, &grid->cells.items[y * grid->width], out);
}
