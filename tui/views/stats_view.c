/* The table of `ktrace stats`, for one launch or all, split by any key. */
#include "tui/screen/table_pane.h"
#include "tui/viewer/view.h"

enum {
    SPLIT = KT_REQUEST_OWN,
    ALL_LAUNCHES,
    UNIT,
    LONGEST
};

static const struct {
    const char *name;
    unsigned by;
} splits[] = {
    {"name", 0},
    {"role", 1 << KT_BY_ROLE},
    {"warp", 1 << KT_BY_WARP},
    {"block", 1 << KT_BY_BLOCK},
    {"SM", 1 << KT_BY_SM},
    {"occurrence", 1 << KT_BY_OCCURRENCE},
    {"payload", 1 << KT_BY_PAYLOAD},
    {"launch", 1 << KT_BY_LAUNCH},
};

struct statistics {
    struct kt_stats stats;
    KT_ARRAY(uint32_t) rows; /* of the statistics, for each of the table's; or KT_NONE */
    struct kt_table_pane pane;
    size_t split;
    bool all_launches, prefer_ns;
    const char *unit;
};

static bool gather_all(struct kt_viewer *viewer, struct kt_stats *stats, struct kt_error *error)
{
    struct kt_events events = {0};
    bool added = true;
    for (size_t i = 0; added && i < viewer->trace->launches.count; i++)
        added =
            kt_viewer_load(viewer, i, &events, error) &&
            kt_stats_add(stats, viewer->trace, &viewer->trace->launches.items[i], &events, error);
    kt_events_free(&events);
    kt_stats_finish(stats);
    return added;
}

/* The table has the rows of the statistics in order, and among them rows without a count. */
static bool map_rows(struct statistics *view)
{
    const struct kt_table *table = &view->pane.table;
    size_t count = kt_table_pane_find_column(&view->pane, "count");
    view->rows.count = 0;
    for (uint32_t row = 0, next = 0; row < kt_table_rows(table); row++)
        if (!kt_array_push(&view->rows, kt_table_cell(table, row, count)->type == KT_CELL_UNKNOWN
                                            ? KT_NONE
                                            : next++))
            return false;
    return true;
}

static bool prepare(struct kt_viewer *viewer, void *state, struct kt_error *error)
{
    /* What matters most comes first, for narrow windows. */
    static const char *const keys[] = {"kernel",
                                       "launch",
                                       "role",
                                       "sm",
                                       "block",
                                       "warp",
                                       "occurrence",
                                       "payload",
                                       "name",
                                       "count",
                                       "lifetime_percent",
                                       "self_percent",
                                       "mean_cycles",
                                       "mean_ns",
                                       "p50_cycles",
                                       "p50_ns",
                                       "p99_cycles",
                                       "p99_ns",
                                       "max_cycles",
                                       "max_ns",
                                       "total_cycles",
                                       "total_ns",
                                       "min_cycles",
                                       "min_ns",
                                       "p90_cycles",
                                       "p90_ns",
                                       "probe_percent",
                                       "source",
                                       NULL};
    struct statistics *view = state;
    unsigned by = splits[view->split].by;
    kt_table_free(&view->pane.table);
    view->pane.keys = keys + (!view->all_launches || viewer->trace->kernels.count == 1);
    kt_stats_free(&view->stats);
    view->stats.options = (struct kt_stats_options){
        .by = by, .chosen = viewer->shown, .uncovered_rows = !viewer->shown};
    return (view->all_launches ? gather_all(viewer, &view->stats, error)
                               : kt_viewer_gather(viewer, &view->stats, by, error)) &&
           kt_stats_table(&view->stats, viewer->trace, &view->pane.table, error) &&
           (map_rows(view) || kt_fail_memory(error)) &&
           kt_table_pane_fit(&view->pane, view->prefer_ns, &view->unit, error);
}

static const struct kt_stats_row *row_at(const struct statistics *view, size_t row)
{
    bool known = row < view->rows.count && view->rows.items[row] != KT_NONE;
    return known ? &view->stats.rows.items[view->rows.items[row]] : NULL;
}

static void follow(struct kt_viewer *viewer, void *state)
{
    struct statistics *view = state;
    const struct kt_stats_row *current = row_at(view, kt_table_pane_row(&view->pane));
    for (size_t i = 0;
         i < view->rows.count && !(current && kt_viewer_selects(viewer, current->site)); i++) {
        current = row_at(view, i);
        if (current && kt_viewer_selects(viewer, current->site))
            kt_table_pane_select(&view->pane, i);
    }
}

static void describe(const struct kt_viewer *viewer, const struct kt_stats_row *row,
                     struct kt_grid *grid, struct kt_area area)
{
    const struct kt_site *site = kt_viewer_site(viewer, row->site);
    int x = kt_grid_name(grid, 1, area.y, area.width / 2, KT_BOLD, site->name);
    x = kt_grid_printf(grid, x, area.y, area.width, KT_PLAIN, "  %s%s%s",
                       kt_site_kind_name(site->kind), *site->file ? " at " : "",
                       kt_site_place(site).text);
    if (row->unmeasured)
        kt_grid_printf(grid, x, area.y, area.width, KT_WARNING, "  %s of unknown length left out",
                       kt_text_count(row->unmeasured).text);
}

static void draw(struct kt_viewer *viewer, void *state, struct kt_grid *grid, struct kt_area area)
{
    struct statistics *view = state;
    kt_grid_printf(grid, 1, kt_area_take_top(&area, 1).y, area.width, KT_FAINT, "%s, by %s%s%s",
                   view->all_launches ? "All launches" : "This launch", splits[view->split].name,
                   view->unit ? "; times in " : "", view->unit ? view->unit : "");
    if (!view->rows.count) {
        kt_viewer_draw_nothing(viewer, grid, area, "ranges or marks");
        return;
    }
    struct kt_area detail = kt_area_take_bottom(&area, 1);
    kt_table_pane_draw(&view->pane, grid, area);
    const struct kt_stats_row *row = row_at(view, kt_table_pane_row(&view->pane));
    if (row)
        describe(viewer, row, grid, detail);
}

static void change(struct kt_viewer *viewer, struct statistics *view, int request)
{
    view->all_launches ^= request == ALL_LAUNCHES;
    view->prefer_ns ^= request == UNIT;
    /* The last split is by launch. */
    view->split = (view->split + (request == SPLIT)) % (KT_COUNT(splits) - !view->all_launches);
    kt_viewer_refresh(viewer);
}

static bool handle(struct kt_viewer *viewer, void *state, const struct kt_user_input *input)
{
    struct statistics *view = state;
    int request = input->request;
    if (request == SPLIT || request == ALL_LAUNCHES || request == UNIT) {
        change(viewer, view, request);
        return true;
    }
    if (request != KT_REQUEST_OPEN && request != LONGEST &&
        !kt_table_pane_handle(&view->pane, input))
        return false;
    const struct kt_stats_row *row = row_at(view, kt_table_pane_row(&view->pane));
    viewer->selection.site = row ? row->site : KT_NONE;
    if (row && row->ticks.count && request == LONGEST) {
        kt_viewer_show(viewer, row->longest);
    } else if (row && request == KT_REQUEST_OPEN) {
        if (row->kernel != kt_viewer_launch(viewer)->kernel && row->ticks.count)
            kt_viewer_set_launch(viewer, row->longest.launch);
        kt_viewer_jump(viewer, "histogram");
    }
    return true;
}

static void release(void *state)
{
    struct statistics *view = state;
    kt_stats_free(&view->stats);
    kt_array_free(&view->rows);
    kt_table_pane_free(&view->pane);
}

static const struct kt_binding bindings[] = {
    {"<Enter>", KT_REQUEST_OPEN, "its histogram", "histogram"},
    {"t", LONGEST, "its longest, in the timeline", "longest"},
    {"o", SPLIT, "split by role, warp, SM...", "split"},
    {"a", ALL_LAUNCHES, "this launch, or all", "all"},
    {"u", UNIT, "cycles or ns", "unit"},
    KT_SORT_BINDINGS,
    {0},
};

const struct kt_view kt_stats_view = {
    .name = "stats",
    .bindings = bindings,
    .state_size = sizeof(struct statistics),
    .topics = KT_TOPIC_EVENTS | KT_TOPIC_FILTER,
    .prepare = prepare,
    .follow = follow,
    .draw = draw,
    .handle = handle,
    .release = release,
};
