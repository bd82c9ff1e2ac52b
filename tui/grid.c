#include "tui/grid.h"

#include "base/text.h"

#include <stdarg.h>

bool kt_grid_reset(struct kt_grid *grid, int width, int height, struct kt_error *error)
{
    if (!kt_array_resize(&grid->cells, (size_t)width * (size_t)height))
        return kt_fail_memory(error);
    grid->width = width;
    grid->height = height;
    kt_array_each (cell, &grid->cells)
        *cell = (struct kt_cell){.character = ' '};
    return true;
}

void kt_grid_free(struct kt_grid *grid)
{
    kt_array_free(&grid->cells);
}

void kt_grid_put(struct kt_grid *grid, int x, int y, uint32_t character, struct kt_style style)
{
    if (x < 0 || x >= grid->width || y < 0 || y >= grid->height)
        return;
    struct kt_cell *cell = &grid->cells.items[y * grid->width + x];
    /* Half of a wide character cannot be shown. */
    if (character && !cell->character && x > 0)
        cell[-1].character = ' ';
    if (x + 1 < grid->width && !cell[1].character)
        cell[1].character = ' ';
    *cell = (struct kt_cell){character, style};
}

void kt_grid_fill(struct kt_grid *grid, int x, int y, int width, uint32_t character,
                  struct kt_style style)
{
    for (int i = 0; i < width; i++)
        kt_grid_put(grid, x + i, y, character, style);
}

int kt_grid_printf(struct kt_grid *grid, int x, int y, int width, struct kt_style style,
                   const char *format, ...)
{
    char line[8192];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    int limit = KT_MIN(x + width, grid->width);
    for (const char *text = line; *text;) {
        uint32_t character = kt_text_next_printable(&text);
        int columns = kt_text_character_width(character);
        if (x + columns > limit)
            break;
        for (int i = 0; i < columns; i++)
            kt_grid_put(grid, x++, y, i ? 0 : character, style);
    }
    return x;
}

void kt_grid_dump(const struct kt_grid *grid, FILE *out)
{
    for (int y = 0; y < grid->height; y++) {
        const struct kt_cell *row = &grid->cells.items[y * grid->width];
        int used = grid->width;
        while (used && row[used - 1].character == ' ')
            used--;
        for (int x = 0; x < used; x++)
            fputs(kt_text_encode(row[x].character).text, out);
        fputc('\n', out);
    }
}
