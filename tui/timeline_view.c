/* A row for each lane of each warp, along the time of one launch. */
#include "analyze/lanes.h"
#include "analyze/palette.h"
#include "tui/scroll.h"
#include "tui/view.h"

#include <math.h>

enum {
    KT_REQUEST_ZOOM_IN = KT_REQUEST_OWN,
    KT_REQUEST_ZOOM_OUT,
    KT_REQUEST_PAN_LEFT,
    KT_REQUEST_PAN_RIGHT,
    KT_REQUEST_SELECT_PREVIOUS,
    KT_REQUEST_SELECT_NEXT,
    KT_REQUEST_FIT_SELECTION,
    KT_REQUEST_FIT_ALL
};

enum {
    GUTTER = 22,
    RULER_STEP = 14
};

struct row {
    uint32_t warp, lane;
};

struct timeline {
    KT_ARRAY(struct row) rows;
    struct kt_scroll scroll;
    double start_ns, length_ns;
    uint32_t selected; /* a position in the cursor's lane, or KT_NONE */
    struct kt_lanes lanes;
    uint32_t lanes_warp;
};

/* One row, ready to be read. A warp without spans has one empty lane. */
struct track {
    const struct kt_viewer *viewer;
    const struct kt_warp *warp;
    const struct kt_lanes *lanes;
    struct kt_lane lane;
};

static struct track open_track(const struct kt_viewer *viewer, struct timeline *timeline,
                               struct row row)
{
    struct track track = {viewer, &viewer->events.warps.items[row.warp], &timeline->lanes, {0}};
    if (timeline->lanes_warp != row.warp)
        timeline->lanes_warp =
            kt_lanes_build(&timeline->lanes, viewer->trace, &viewer->events, track.warp) ? row.warp
                                                                                         : KT_NONE;
    if (timeline->lanes_warp == row.warp && row.lane < timeline->lanes.lanes.count)
        track.lane = timeline->lanes.lanes.items[row.lane];
    return track;
}

static const struct kt_span *span_at(const struct track *track, uint32_t position)
{
    return &track->viewer->events.spans
                .items[track->lanes->spans.items[track->lane.first + position]];
}

static double ns_of(const struct track *track, uint64_t tick)
{
    return kt_events_ns(&track->viewer->events, track->warp->clock, tick);
}

static double tick_of(const struct track *track, double ns)
{
    return kt_events_tick(&track->viewer->events, track->warp->clock, ns);
}

static void fit_all(const struct kt_viewer *viewer, struct timeline *timeline)
{
    timeline->start_ns = 0;
    timeline->length_ns = (double)viewer->trace->launches.items[viewer->launch].duration_ns + 1;
}

static bool prepare(struct kt_viewer *viewer, void *state, struct kt_error *error)
{
    struct timeline *timeline = state;
    timeline->rows.count = 0;
    timeline->selected = timeline->lanes_warp = KT_NONE;
    fit_all(viewer, timeline);
    for (uint32_t warp = 0; warp < viewer->events.warps.count; warp++) {
        open_track(viewer, timeline, (struct row){warp, 0});
        for (uint32_t lane = 0; lane < KT_MAX(timeline->lanes.lanes.count, 1); lane++)
            if (timeline->lanes_warp != warp ||
                !kt_array_push(&timeline->rows, (struct row){warp, lane}))
                return kt_fail_memory(error);
    }
    return true;
}

static void draw_ruler(const struct timeline *timeline, struct kt_grid *grid, struct kt_area area)
{
    double per_cell = timeline->length_ns / (area.width - GUTTER);
    kt_grid_printf(grid, 0, area.y, GUTTER, KT_STYLE(.foreground = KT_COLOUR_FAINT), "%.4g ns/cell",
                   per_cell);
    for (int x = GUTTER; x + RULER_STEP <= area.width; x += RULER_STEP)
        kt_grid_printf(
            grid, x, area.y, RULER_STEP, KT_STYLE(.foreground = KT_COLOUR_FAINT), "|%s ns",
            kt_text_count((uint64_t)llround(timeline->start_ns + (x - GUTTER) * per_cell)).text);
}

/* What lies between two ticks of a track. */
struct cell {
    uint32_t first, count;
    uint8_t colour; /* with the largest share of the time */
};

static struct cell read_cell(const struct track *track, double from, double to)
{
    double shares[KT_COLOUR_HUE + KT_PALETTE_SIZE] = {0};
    struct cell cell = {
        .first = kt_lanes_seek(track->lanes, &track->lane, &track->viewer->events, from)};
    for (; cell.first + cell.count < track->lane.count; cell.count++) {
        const struct kt_span *span = span_at(track, cell.first + cell.count);
        if ((double)kt_span_start(span) >= to)
            break;
        uint8_t colour = kt_viewer_colour(track->viewer, span->site);
        shares[colour] +=
            fmin(to, (double)kt_span_end(span)) - fmax(from, (double)kt_span_start(span)) + 1e-3;
        cell.colour = shares[colour] > shares[cell.colour] ? colour : cell.colour;
    }
    return cell;
}

static void draw_track(const struct timeline *timeline, const struct track *track,
                       uint32_t selected, struct kt_grid *grid, struct kt_area area)
{
    const char *name = "";
    uint32_t named = KT_NONE;
    for (int x = 0; x < area.width; x++) {
        double from = tick_of(track, timeline->start_ns + timeline->length_ns * x / area.width);
        double to = tick_of(track, timeline->start_ns + timeline->length_ns * (x + 1) / area.width);
        struct cell cell = read_cell(track, from, to);
        struct kt_style style = {.foreground = cell.colour,
                                 .reverse = selected - cell.first < cell.count};
        uint32_t character = track->lane.kind == KT_LANE_MARKS ? 0x25c6
                             : cell.count > 1                  ? 0x2593
                                                               : 0x2588;
        if (!cell.count) {
            bool alive = to > (double)track->warp->start && from < (double)track->warp->end,
                 lost = alive && from >= (double)track->warp->kept_until;
            character = lost ? 'x' : alive ? 0xb7 : ' ';
            style.foreground = lost ? KT_COLOUR_WARNING : KT_COLOUR_FAINT;
        } else if (cell.count == 1 && track->lane.kind != KT_LANE_MARKS) {
            const struct kt_span *span = span_at(track, cell.first);
            if (named != cell.first)
                name = track->viewer->trace->sites.items[span->site].name;
            named = cell.first;
            character = *name                              ? kt_text_next_printable(&name)
                        : span->flags & KT_SPAN_UNMEASURED ? '?'
                                                           : '_';
            character = kt_text_character_width(character) == 1 ? character : '?';
            style.background = cell.colour;
            style.foreground =
                kt_palette[cell.colour - KT_COLOUR_HUE].dark ? KT_COLOUR_WHITE : KT_COLOUR_BLACK;
        }
        kt_grid_put(grid, area.x + x, area.y, character, style);
    }
}

static void draw_detail(const struct timeline *timeline, const struct track *track,
                        struct kt_grid *grid, int y)
{
    const struct kt_viewer *viewer = track->viewer;
    const struct kt_warp *warp = track->warp;
    if (timeline->selected == KT_NONE) {
        int x = kt_grid_printf(grid, 0, y, grid->width, KT_PLAIN, "SM %u: lived %s cycles",
                               warp->sm, kt_text_count(warp->end - warp->start).text);
        if (warp->lost_events)
            kt_grid_printf(grid, x, y, grid->width, KT_STYLE(.foreground = KT_COLOUR_WARNING),
                           ", lost %s events", kt_text_count(warp->lost_events).text);
        return;
    }
    const struct kt_span *span = span_at(track, timeline->selected);
    const struct kt_site *site = &viewer->trace->sites.items[span->site];
    struct kt_label payload = kt_payload_show(
        site->payload_type,
        kt_events_payload(&viewer->events, (size_t)(span - viewer->events.spans.items)));
    struct kt_label length = kt_text_label(site->kind == KT_SITE_MARK         ? "mark"
                                           : span->flags & KT_SPAN_UNMEASURED ? "end unknown"
                                                                              : "%s cycles",
                                           kt_text_count(kt_span_ticks(span)).text);
    int x = kt_grid_printf(grid, 0, y, grid->width / 2, KT_STYLE(.bold = true), "%s", site->name);
    kt_grid_printf(grid, x, y, grid->width, KT_PLAIN, "%s%s  %s, at cycle %s of its warp  %s",
                   *payload.text ? " = " : "", payload.text, length.text,
                   kt_text_count(kt_span_start(span) - warp->start).text, kt_site_place(site).text);
}

static void draw(struct kt_viewer *viewer, void *state, struct kt_grid *grid, struct kt_area area)
{
    struct timeline *timeline = state;
    struct kt_scroll *scroll = &timeline->scroll;
    draw_ruler(timeline, grid, area);
    kt_scroll_show(scroll, timeline->rows.count,
                   (struct kt_area){0, area.y + 1, area.width, area.height - 2});
    for (size_t i = scroll->top; i < scroll->end; i++) {
        struct track track = open_track(viewer, timeline, timeline->rows.items[i]);
        int y = area.y + 1 + (int)(i - scroll->top);
        if (!timeline->rows.items[i].lane || i == scroll->top)
            kt_grid_printf(
                grid, 1, y, GUTTER - 2, KT_PLAIN, "b%s w%u %s",
                kt_block_show(&viewer->trace->launches.items[viewer->launch], track.warp->block)
                    .text,
                track.warp->index,
                track.warp->role == KT_NONE ? ""
                                            : viewer->trace->sites.items[track.warp->role].name);
        draw_track(timeline, &track, i == scroll->cursor ? timeline->selected : KT_NONE, grid,
                   (struct kt_area){GUTTER, y, area.width - GUTTER, 1});
        if (i == scroll->cursor) {
            kt_grid_put(grid, 0, y, '>', KT_STYLE(.bold = true));
            draw_detail(timeline, &track, grid, area.y + area.height - 1);
        }
    }
}

static void select_neighbour(struct timeline *timeline, const struct track *track, int step)
{
    if (!track->lane.count)
        return;
    int64_t position = timeline->selected != KT_NONE
                           ? (int64_t)timeline->selected + step
                           : kt_lanes_seek(track->lanes, &track->lane, &track->viewer->events,
                                           tick_of(track, timeline->start_ns));
    timeline->selected = (uint32_t)KT_MAX(0, KT_MIN(position, (int64_t)track->lane.count - 1));
    double start = ns_of(track, kt_span_start(span_at(track, timeline->selected)));
    if (start < timeline->start_ns || start >= timeline->start_ns + timeline->length_ns)
        timeline->start_ns = start - timeline->length_ns / 4;
}

static void zoom(struct timeline *timeline, double centre_ns, double length_ns)
{
    timeline->length_ns = fmax(length_ns, 8);
    timeline->start_ns = centre_ns - timeline->length_ns / 2;
}

static bool handle(struct kt_viewer *viewer, void *state, const struct kt_input *input)
{
    int request = input->request;
    struct timeline *timeline = state;
    if (kt_scroll_handle(&timeline->scroll, input))
        timeline->selected = KT_NONE;
    if (timeline->scroll.cursor >= timeline->rows.count)
        return false;
    struct track track =
        open_track(viewer, timeline, timeline->rows.items[timeline->scroll.cursor]);
    const struct kt_span *span =
        timeline->selected == KT_NONE ? NULL : span_at(&track, timeline->selected);
    double from = span ? ns_of(&track, kt_span_start(span)) : timeline->start_ns;
    double to = span ? ns_of(&track, kt_span_end(span)) : timeline->start_ns + timeline->length_ns;
    if (request == KT_REQUEST_ZOOM_IN || request == KT_REQUEST_ZOOM_OUT)
        zoom(timeline, (from + to) / 2,
             timeline->length_ns * (request == KT_REQUEST_ZOOM_IN ? 0.5 : 2));
    else if (request == KT_REQUEST_FIT_SELECTION && span)
        zoom(timeline, (from + to) / 2, (to - from) * 1.5);
    else if (request == KT_REQUEST_PAN_LEFT || request == KT_REQUEST_PAN_RIGHT)
        timeline->start_ns += timeline->length_ns / (request == KT_REQUEST_PAN_LEFT ? -4 : 4);
    else if (request == KT_REQUEST_SELECT_PREVIOUS || request == KT_REQUEST_SELECT_NEXT)
        select_neighbour(timeline, &track, request == KT_REQUEST_SELECT_NEXT ? 1 : -1);
    double whole = (double)viewer->trace->launches.items[viewer->launch].duration_ns + 1;
    timeline->start_ns = fmax(0, fmin(timeline->start_ns, whole - timeline->length_ns));
    if (request == KT_REQUEST_FIT_ALL || timeline->length_ns > whole)
        fit_all(viewer, timeline);
    return true;
}

static void release(void *state)
{
    struct timeline *timeline = state;
    kt_array_free(&timeline->rows);
    kt_lanes_free(&timeline->lanes);
}

static const struct kt_binding bindings[] = {
    {"w +", KT_REQUEST_ZOOM_IN, "zoom in", "in"},
    {"s -", KT_REQUEST_ZOOM_OUT, "zoom out", "out"},
    {"a <Left>", KT_REQUEST_PAN_LEFT, "pan left", NULL},
    {"d <Right>", KT_REQUEST_PAN_RIGHT, "pan right", NULL},
    {",", KT_REQUEST_SELECT_PREVIOUS, "select the one before", NULL},
    {".", KT_REQUEST_SELECT_NEXT, "select the next", "select"},
    {"f", KT_REQUEST_FIT_SELECTION, "zoom to the selection", "fit"},
    {"0", KT_REQUEST_FIT_ALL, "show the whole launch", "all"},
    {0},
};

const struct kt_view kt_timeline_view = {
    .name = "timeline",
    .bindings = bindings,
    .topics = KT_TOPIC_EVENTS,
    .state_size = sizeof(struct timeline),
    .prepare = prepare,
    .draw = draw,
    .handle = handle,
    .release = release,
};
