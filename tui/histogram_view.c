/* How a launch's ranges are spread in length, and its marks in time since their warps began. */
#include "tui/viewer.h"

enum {
    LIST_WIDTH = 26,
    MAX_BINS = 512
};

struct histograms {
    struct kt_stats stats;
    struct kt_scroll scroll;
    bool linear;
};

static bool prepare(struct kt_viewer *viewer, void *state, struct kt_error *error)
{
    struct kt_stats *stats = &((struct histograms *)state)->stats;
    kt_stats_free(stats);
    bool added = kt_stats_add(stats, viewer->trace, &viewer->trace->launches.items[viewer->launch],
                              &viewer->events, error);
    kt_stats_finish(stats);
    return added;
}

static void draw_bars(const struct kt_distribution *ticks, bool linear, uint8_t colour,
                      struct kt_grid *grid, struct kt_area area)
{
    struct kt_bin bins[MAX_BINS];
    size_t count =
        kt_distribution_histogram(ticks, !linear, bins, (size_t)KT_MIN(area.width, MAX_BINS));
    uint64_t tallest = 1;
    for (size_t i = 0; i < count; i++)
        tallest = KT_MAX(tallest, bins[i].count);
    int rows = area.height - 1, bar_width = count ? area.width / (int)count : 0;
    for (size_t i = 0; i < count; i++) {
        /* Rounded up, so that a bin with anything in it is never blank. */
        int eighths = (int)((bins[i].count * 8 * (uint64_t)rows + tallest - 1) / tallest);
        for (int y = area.y + rows - 1; eighths > 0; y--, eighths -= 8)
            kt_grid_fill(grid, area.x + (int)i * bar_width, y, bar_width,
                         0x2580 + (uint32_t)KT_MIN(eighths, 8), KT_STYLE(.foreground = colour));
    }
    struct kt_label last = kt_text_count(ticks->max);
    int right = area.x + KT_MAX((int)count * bar_width, 30) - kt_text_width(last.text);
    kt_grid_printf(grid, area.x, area.y + rows, area.width, KT_PLAIN, "%s",
                   kt_text_count(ticks->min).text);
    kt_grid_printf(grid, right, area.y + rows, area.width, KT_PLAIN, "%s", last.text);
}

static void draw(struct kt_viewer *viewer, void *state, struct kt_grid *grid, struct kt_area area)
{
    struct histograms *histograms = state;
    struct kt_scroll *scroll = &histograms->scroll;
    kt_scroll_show(scroll, histograms->stats.rows.count, area.height);
    if (!scroll->count) {
        kt_grid_printf(grid, 1, area.y + 1, area.width, KT_PLAIN,
                       "This launch has no ranges or marks.");
        return;
    }
    for (size_t i = scroll->top; i < KT_MIN(scroll->top + scroll->visible, scroll->count); i++) {
        const struct kt_site *site =
            &viewer->trace->sites.items[histograms->stats.rows.items[i].site];
        kt_grid_printf(grid, 0, area.y + (int)(i - scroll->top), LIST_WIDTH - 1,
                       KT_STYLE(.reverse = i == scroll->cursor), "%c%-5s %s",
                       i == scroll->cursor ? '>' : ' ', kt_site_kind_name(site->kind), site->name);
    }
    const struct kt_stats_row *row = &histograms->stats.rows.items[scroll->cursor];
    const struct kt_distribution *ticks = &row->ticks;
    bool is_mark = viewer->trace->sites.items[row->site].kind == KT_SITE_MARK;
    kt_grid_printf(grid, LIST_WIDTH, area.y, area.width, KT_STYLE(.bold = true),
                   "cycles %s, %s bins", is_mark ? "since the warp began" : "a range",
                   histograms->linear ? "linear" : "logarithmic");
    if (!ticks->count)
        return;
    kt_grid_printf(grid, LIST_WIDTH, area.y + 1, area.width, KT_PLAIN, "count %s  p50 %s  p99 %s",
                   kt_text_count(ticks->count).text,
                   kt_text_count(kt_distribution_percentile(ticks, 50)).text,
                   kt_text_count(kt_distribution_percentile(ticks, 99)).text);
    draw_bars(ticks, histograms->linear, kt_viewer_colour(viewer, row->site), grid,
              (struct kt_area){LIST_WIDTH, area.y + 2, area.width - LIST_WIDTH, area.height - 2});
}

static void handle(struct kt_viewer *viewer, void *state, enum kt_request request)
{
    struct histograms *histograms = state;
    (void)viewer;
    kt_scroll_handle(&histograms->scroll, request);
    histograms->linear ^= request == KT_REQUEST_TOGGLE_LOG;
}

static void release(void *state)
{
    kt_stats_free(&((struct histograms *)state)->stats);
}

const struct kt_view kt_histogram_view = {
    .name = "histograms",
    .hints = "j k choose  l linear or log  [ ] launch",
    .state_size = sizeof(struct histograms),
    .prepare = prepare,
    .draw = draw,
    .handle = handle,
    .release = release,
};
