#include "tui/viewer.h"

#include "analyze/notices.h"
#include "analyze/overview.h"
#include "analyze/palette.h"

enum {
    MAX_NOTICE_ROWS = 3
};

static const struct kt_view *const views[KT_VIEW_COUNT] = {&kt_timeline_view, &kt_histogram_view,
                                                           &kt_resource_view};

bool kt_viewer_open(struct kt_viewer *viewer, const struct kt_trace *trace, struct kt_error *error)
{
    *viewer = (struct kt_viewer){.trace = trace,
                                 .places = kt_palette_assign(trace),
                                 .launch = kt_overview_main_launch(trace)};
    for (size_t i = 0; i < KT_VIEW_COUNT; i++)
        if (!(viewer->states[i] = calloc(1, views[i]->state_size)))
            return kt_fail_memory(error);
    return (viewer->places || kt_fail_memory(error)) && kt_notices(trace, &viewer->notices, error);
}

void kt_viewer_free(struct kt_viewer *viewer)
{
    for (size_t i = 0; i < KT_VIEW_COUNT && viewer->states[i]; i++) {
        views[i]->release(viewer->states[i]);
        free(viewer->states[i]);
    }
    kt_strings_free(&viewer->notices);
    kt_events_free(&viewer->events);
    free(viewer->places);
}

uint8_t kt_viewer_colour(const struct kt_viewer *viewer, uint32_t site)
{
    return (uint8_t)(KT_COLOUR_HUE + viewer->places[site] % KT_PALETTE_SIZE);
}

static bool prepare(struct kt_viewer *viewer, struct kt_error *error)
{
    if (!viewer->loaded) {
        if (!kt_trace_load(viewer->trace, viewer->launch, &viewer->events, error))
            return false;
        viewer->loaded = true;
        for (size_t i = 0; i < KT_VIEW_COUNT; i++)
            viewer->prepared[i] = false;
    }
    const struct kt_view *view = views[viewer->view];
    bool *prepared = &viewer->prepared[viewer->view];
    return *prepared || (*prepared = !view->prepare ||
                                     view->prepare(viewer, viewer->states[viewer->view], error));
}

/* Returns the rows that it took. */
static int draw_head(const struct kt_viewer *viewer, struct kt_grid *grid)
{
    const struct kt_launch *launch = &viewer->trace->launches.items[viewer->launch];
    struct kt_buffer line = {0};
    int x = 0, y = 0;
    for (size_t i = 0; i < KT_VIEW_COUNT; i++)
        x = kt_grid_printf(grid, x, y, grid->width, KT_STYLE(.reverse = i == viewer->view),
                           " %zu %s ", i + 1, views[i]->name);
    kt_overview_of_launch(launch, &line);
    x = kt_grid_printf(grid, 0, ++y, grid->width / 2, KT_STYLE(.bold = true), "%s",
                       viewer->trace->kernels.items[launch->kernel].name);
    kt_grid_printf(grid, x, y++, grid->width, KT_PLAIN, "  launch %zu of 0-%zu, %s", viewer->launch,
                   viewer->trace->launches.count - 1, kt_buffer_text(&line));
    kt_buffer_free(&line);
    for (size_t i = 0; i < KT_MIN(viewer->notices.count, MAX_NOTICE_ROWS); i++)
        kt_grid_printf(grid, 0, y++, grid->width,
                       KT_STYLE(.foreground = KT_COLOUR_WARNING, .bold = true), "! %s",
                       viewer->notices.items[i]);
    return y;
}

static void draw_help(struct kt_grid *grid, struct kt_area area)
{
    int rows = KT_MAX(area.height - 1, 1);
    for (int i = 0; i < KT_REQUESTS - 1; i++) {
        int x = 2 + i / rows * 40, y = area.y + 1 + i % rows;
        kt_grid_printf(grid, x, y, 15, KT_STYLE(.bold = true), "%s", kt_bindings[i + 1].keys);
        kt_grid_printf(grid, x + 16, y, area.width, KT_PLAIN, "%s", kt_bindings[i + 1].help);
    }
}

bool kt_viewer_draw(struct kt_viewer *viewer, struct kt_grid *grid, int width, int height,
                    struct kt_error *error)
{
    if (!prepare(viewer, error) || !kt_grid_reset(grid, width, height, error))
        return false;
    const struct kt_view *view = views[viewer->view];
    int top = draw_head(viewer, grid);
    struct kt_area area = {0, top, width, height - top - 1};
    if (viewer->showing_help)
        draw_help(grid, area);
    else if (area.height >= 4 && width >= 40)
        view->draw(viewer, viewer->states[viewer->view], grid, area);
    kt_grid_fill(grid, 0, height - 1, width, ' ', KT_STYLE(.reverse = true));
    kt_grid_printf(grid, 0, height - 1, width, KT_STYLE(.reverse = true), " ? help  q leave  %s",
                   view->hints);
    return true;
}

static void move_to_launch(struct kt_viewer *viewer, size_t launch)
{
    if (launch < viewer->trace->launches.count) {
        viewer->launch = launch;
        viewer->loaded = false;
    }
}

void kt_viewer_press(struct kt_viewer *viewer, const char *key)
{
    enum kt_request request = kt_keys_request(key);
    if (viewer->showing_help)
        viewer->showing_help = false;
    else if (request == KT_REQUEST_QUIT)
        viewer->finished = true;
    else if (request == KT_REQUEST_HELP)
        viewer->showing_help = true;
    else if (request == KT_REQUEST_NEXT_VIEW || request == KT_REQUEST_VIEW_BY_NUMBER)
        viewer->view = (request == KT_REQUEST_NEXT_VIEW ? viewer->view + 1 : (size_t)(*key - '1')) %
                       KT_VIEW_COUNT;
    else if (request == KT_REQUEST_PREVIOUS_LAUNCH || request == KT_REQUEST_NEXT_LAUNCH)
        move_to_launch(viewer,
                       request == KT_REQUEST_NEXT_LAUNCH ? viewer->launch + 1 : viewer->launch - 1);
    else
        views[viewer->view]->handle(viewer, viewer->states[viewer->view], request);
}

void kt_scroll_show(struct kt_scroll *scroll, size_t count, int visible)
{
    scroll->count = count;
    scroll->visible = (size_t)KT_MAX(visible, 1);
    scroll->cursor = KT_MIN(scroll->cursor, count ? count - 1 : 0);
    scroll->top = KT_MIN(scroll->top, scroll->cursor);
    if (scroll->cursor >= scroll->top + scroll->visible)
        scroll->top = scroll->cursor + 1 - scroll->visible;
}

bool kt_scroll_handle(struct kt_scroll *scroll, enum kt_request request)
{
    if (request < KT_REQUEST_UP || request > KT_REQUEST_LAST)
        return false;
    size_t step = request <= KT_REQUEST_DOWN        ? 1
                  : request <= KT_REQUEST_PAGE_DOWN ? scroll->visible
                                                    : scroll->count;
    bool back =
        request == KT_REQUEST_UP || request == KT_REQUEST_PAGE_UP || request == KT_REQUEST_FIRST;
    scroll->cursor = back ? scroll->cursor - KT_MIN(step, scroll->cursor) : scroll->cursor + step;
    kt_scroll_show(scroll, scroll->count, (int)scroll->visible);
    return true;
}
