/* The registers and memory of each kernel. */
#include "analyze/resources.h"
#include "tui/table_pane.h"
#include "tui/view.h"

static bool prepare(struct kt_viewer *viewer, void *state, struct kt_error *error)
{
    struct kt_table_pane *pane = state;
    kt_table_free(&pane->table);
    return kt_resources_table(viewer->trace, &pane->table, error) &&
           kt_table_pane_update(pane, error);
}

static void draw(struct kt_viewer *viewer, void *state, struct kt_grid *grid, struct kt_area area)
{
    (void)viewer;
    kt_table_pane_draw(state, grid, area);
}

static bool handle(struct kt_viewer *viewer, void *state, const struct kt_input *input)
{
    (void)viewer;
    return kt_table_pane_handle(state, input);
}

static void release(void *state)
{
    kt_table_pane_free(state);
}

static const struct kt_binding bindings[] = {KT_SORT_BINDINGS, {0}};

const struct kt_view kt_resource_view = {
    .name = "resources",
    .bindings = bindings,
    .state_size = sizeof(struct kt_table_pane),
    .prepare = prepare,
    .draw = draw,
    .handle = handle,
    .release = release,
};
