/* The registers and memory of each kernel. */
#include "analyze/resources.h"
#include "tui/viewer.h"

struct resources {
    struct kt_table table;
    struct kt_scroll scroll;
};

static bool prepare(struct kt_viewer *viewer, void *state, struct kt_error *error)
{
    struct kt_table *table = &((struct resources *)state)->table;
    kt_table_free(table);
    return kt_resources_table(viewer->trace, table, error);
}

static void draw(struct kt_viewer *viewer, void *state, struct kt_grid *grid, struct kt_area area)
{
    const struct kt_table *table = &((struct resources *)state)->table;
    struct kt_scroll *scroll = &((struct resources *)state)->scroll;
    (void)viewer;
    kt_scroll_show(scroll, kt_table_rows(table), area.height - 1);
    int x = 0;
    for (size_t column = 0; column < table->column_count; column++) {
        int width = KT_MIN(kt_table_column_width(table, column), area.width / 3);
        const char *format = kt_table_column_is_text(table, column) ? "%-*s" : "%*s";
        kt_grid_printf(grid, x, area.y, width, KT_STYLE(.bold = true), format, width,
                       table->columns[column].heading);
        for (size_t row = scroll->top; row < KT_MIN(scroll->top + scroll->visible, scroll->count);
             row++) {
            struct kt_label scratch;
            kt_grid_printf(grid, x, area.y + 1 + (int)(row - scroll->top), width,
                           KT_STYLE(.reverse = row == scroll->cursor), format, width,
                           kt_table_show(table, row, column, &scratch));
        }
        x += width + 2;
    }
}

static void handle(struct kt_viewer *viewer, void *state, enum kt_request request)
{
    (void)viewer;
    kt_scroll_handle(&((struct resources *)state)->scroll, request);
}

static void release(void *state)
{
    kt_table_free(&((struct resources *)state)->table);
}

const struct kt_view kt_resource_view = {
    .name = "resources",
    .hints = "j k choose",
    .state_size = sizeof(struct resources),
    .prepare = prepare,
    .draw = draw,
    .handle = handle,
    .release = release,
};
