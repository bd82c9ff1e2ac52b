#include "tui/views/trials_view.h"

#include "formats/tuning/result.h"
#include "tui/screen/table_pane.h"

#include <string.h>

enum {
    REASON_ROWS = 3
};

/* The pane takes the table over. */
static bool prepare(struct kt_viewer *viewer, void *state, struct kt_error *error)
{
    struct kt_tuning_result *result = viewer->subject.data;
    struct kt_table_pane *pane = state;
    if (result->table.columns) {
        pane->table = result->table;
        result->table = (struct kt_table){0};
    }
    return kt_table_pane_update(pane, error);
}

static void draw(struct kt_viewer *viewer, void *state, struct kt_grid *grid, struct kt_area area)
{
    const struct kt_trials *trials = &((struct kt_tuning_result *)viewer->subject.data)->trials;
    struct kt_area below = area;
    below.height = area.height > 4 * REASON_ROWS ? REASON_ROWS : 1;
    area.height -= below.height;
    below.y += area.height;
    kt_table_pane_draw(state, grid, area);
    size_t row = kt_table_pane_row(state);
    const char *remark =
        row < trials->list.count ? kt_trial_remark(&trials->list.items[row]) : NULL;
    char text[sizeof(struct kt_error)];
    snprintf(text, sizeof text, "%s", remark ? remark : "");
    for (char *at = text; *at; at++)
        if (strchr("\t\r\n", *at))
            *at = ' ';
    kt_grid_wrap(grid, below, KT_STYLE(.bold = true), text);
}

static bool handle(struct kt_viewer *viewer, void *state, const struct kt_user_input *input)
{
    (void)viewer;
    return kt_table_pane_handle(state, input);
}

static void release(void *state)
{
    kt_table_pane_free(state);
}

static const struct kt_view trials_view = {
    .name = "trials",
    .bindings = (const struct kt_binding[]){KT_SORT_BINDINGS, {0}},
    .state_size = sizeof(struct kt_table_pane),
    .prepare = prepare,
    .draw = draw,
    .handle = handle,
    .release = release,
};

static bool show(struct kt_tuning_result *result, const struct kt_session_options *options,
                 struct kt_error *error)
{
    static const struct kt_view *const views[] = {&trials_view, NULL};
    if (options) {
        struct kt_subject subject = {.views = views, .title = result->title, .data = result};
        return kt_session_run(&subject, options, error);
    }
    kt_text_write(stdout, result->title);
    fputs("\n\n", stdout);
    kt_table_print(&result->table, KT_TABLE_ALIGNED, stdout);
    return true;
}

bool kt_trials_show(const char *path, const struct kt_session_options *options,
                    struct kt_error *error)
{
    struct kt_tuning_result result;
    bool shown = kt_result_read(&result, path, error);
    if (shown)
        shown = show(&result, options, error);
    kt_tuning_result_free(&result);
    return shown;
}
