/* What every warp of a launch did, over time. This file answers the keys. */
#include "analyze/figures.h"
#include "tui/timeline.h"

#include <math.h>
#include <string.h>

#define FINEST_CELL_NS 0.1

enum {
    ZOOM_IN = KT_REQUEST_OWN,
    ZOOM_OUT,
    PAN_LEFT,
    PAN_RIGHT,
    SELECT_PREVIOUS,
    SELECT_NEXT,
    FIT_SELECTION,
    FIT_ALL,
    MEASURE,
    REGROUP,
    OPEN_ALL,
    CLOSE_ALL
};

enum {
    MAX_LEVEL = 44,
    MARK_CONTEXT_NS = 200
};

static bool can_group(const struct kt_timeline_state *state, enum kt_grouping grouping)
{
    return !state->viewer->events.warps.count ||
           kt_timeline_key(&state->index, grouping, 0) != KT_NONE;
}

static bool prepare(struct kt_viewer *viewer, void *opaque, struct kt_error *error)
{
    struct kt_timeline_state *state = opaque;
    struct kt_rate rate = {0};
    double old_end_ns = state->index.end_ns;
    state->viewer = viewer;
    state->arranged = state->measuring = false;
    state->selected = KT_NO_SELECTION;
    if (!kt_timeline_open(&state->index, viewer->trace, kt_viewer_launch(viewer), &viewer->events,
                          viewer->shown))
        return kt_fail_memory(error);
    kt_array_each (warp, &viewer->events.warps)
        kt_rate_add(&rate, &viewer->events, warp->clock, warp->start, warp->end);
    state->ticks_per_ns = rate.ns > 0 ? rate.ticks / rate.ns : 1;
    while (!can_group(state, state->grouping))
        state->grouping++;
    /* Launches of like length are best compared at the same place and zoom. */
    if (fabs(old_end_ns - state->index.end_ns) > old_end_ns / 2) {
        state->level = 0;
        state->cursor_ns = state->index.end_ns / 2;
    }
    return true;
}

static void follow(struct kt_viewer *viewer, void *opaque)
{
    struct kt_timeline_state *state = opaque;
    state->must_follow =
        viewer->selection.warp != KT_NONE && (viewer->selection.warp != state->selected.warp ||
                                              viewer->selection.span != state->selected.span);
}

static void pan_to(struct kt_timeline_state *state, int64_t first)
{
    int64_t width = state->plot.width;
    state->first = KT_MAX(0, KT_MIN(first, (width << state->level) - width));
}

static void centre_cursor_in_cell(struct kt_timeline_state *state, int64_t cell)
{
    cell = KT_MAX(0, KT_MIN(cell, ((int64_t)state->plot.width << state->level) - 1));
    state->cursor_ns = ((double)cell + 0.5) * kt_timeline_step(state);
}

static int64_t cursor_column(const struct kt_timeline_state *state)
{
    return kt_timeline_cell_at(state, state->cursor_ns) - state->first;
}

static void keep_cursor_in_sight(struct kt_timeline_state *state)
{
    state->cursor_ns = fmax(0, fmin(state->cursor_ns, state->index.end_ns * (1 - 1e-12)));
    int64_t column = cursor_column(state), width = state->plot.width;
    pan_to(state, state->first + (column < 0 || column >= width ? column - width / 2 : 0));
}

static bool can_zoom_in(const struct kt_timeline_state *state)
{
    return state->level < MAX_LEVEL && kt_timeline_step(state) / 2 >= FINEST_CELL_NS;
}

/* The cursor keeps its column. */
static void zoom(struct kt_timeline_state *state, bool in)
{
    int64_t column = cursor_column(state);
    if (in)
        state->level += can_zoom_in(state);
    else
        state->level -= state->level > 0;
    pan_to(state, kt_timeline_cell_at(state, state->cursor_ns) - column);
}

/* Zooms in as far as leaves the time within `share` of the width. */
static void fit(struct kt_timeline_state *state, struct kt_interval time, double share)
{
    double length = time.end_ns > time.start_ns ? time.end_ns - time.start_ns : MARK_CONTEXT_NS;
    for (state->level = 0; can_zoom_in(state); state->level++)
        if (length > kt_timeline_step(state) / 2 * state->plot.width * share)
            break;
    pan_to(state,
           kt_timeline_cell_at(state, (time.start_ns + time.end_ns) / 2) - state->plot.width / 2);
    if (cursor_column(state) < 0 || cursor_column(state) >= state->plot.width)
        state->cursor_ns = (time.start_ns + time.end_ns) / 2;
}

static void select_span(struct kt_timeline_state *state, uint32_t warp, uint32_t span)
{
    struct kt_viewer *viewer = state->viewer;
    uint32_t site =
        span == KT_NONE ? viewer->selection.site : viewer->events.spans.items[span].site;
    viewer->selection = state->selected = (struct kt_selection){site, warp, span};
}

static void go_to_span(struct kt_timeline_state *state, uint32_t warp, uint32_t span)
{
    select_span(state, warp, span);
    state->cursor_ns = kt_timeline_span_time(state, warp, span).start_ns;
}

static bool jump(struct kt_timeline_state *state, uint32_t warp, uint32_t span)
{
    select_span(state, warp, span);
    if (span != KT_NONE)
        go_to_span(state, warp, span);
    fit(state,
        span == KT_NONE ? kt_timeline_life(&state->index, warp)
                        : kt_timeline_span_time(state, warp, span),
        span == KT_NONE ? 0.9 : 0.4);
    return kt_timeline_reveal(state, warp, span);
}

/* Selects what the cursor is on, unless that is one of many in a cell. */
static void pick(struct kt_timeline_state *state)
{
    struct kt_timeline *index = &state->index;
    struct kt_track row = kt_timeline_row(state);
    uint32_t span = KT_NONE;
    if (row.warp != KT_NONE) {
        struct kt_interval cell = kt_timeline_cursor_cell(state);
        kt_timeline_measure(index, row, cell);
        const struct kt_raster_cell *seen = index->raster.cells.items;
        if (index->raster.failed)
            return;
        if (!seen->crowded) {
            kt_timeline_measure(index, row,
                                (struct kt_interval){state->cursor_ns, state->cursor_ns});
            span = index->raster.cells.items[0].right_span;
        } else if (seen->begun == 1) {
            span = seen->last_begun;
        }
    }
    select_span(state, row.warp, span);
}

static bool lay_out(struct kt_timeline_state *state, struct kt_area area)
{
    state->plot = kt_timeline_plot(area);
    if (!state->arranged || state->index.width != (size_t)state->plot.width)
        state->peak_on_sm = 0;
    if (!kt_timeline_index(&state->index, (size_t)state->plot.width, state->grouping))
        return false;
    uint32_t warp = state->selected.warp;
    bool picks = !state->arranged && warp == KT_NONE;
    if (!state->arranged &&
        (!kt_timeline_arrange(state) ||
         (warp != KT_NONE && !kt_timeline_reveal(state, warp, state->selected.span))))
        return false;
    struct kt_selection wanted = state->viewer->selection;
    if (state->must_follow && !jump(state, wanted.warp, wanted.span))
        return false;
    if (picks && !state->must_follow)
        pick(state);
    state->must_follow = false;
    keep_cursor_in_sight(state);
    return true;
}

static void draw(struct kt_viewer *viewer, void *opaque, struct kt_grid *grid, struct kt_area area)
{
    struct kt_timeline_state *state = opaque;
    if (!viewer->events.warps.count)
        kt_viewer_draw_nothing(viewer, grid, area, "warps");
    else if (!lay_out(state, area) || !kt_timeline_draw(state, grid, area))
        kt_viewer_say(viewer, "There is not enough memory to draw this launch.");
}

/* The spans of a row, by start: those of one lane, or all of its warp. */
struct sequence {
    const uint32_t *spans; /* NULL: they count up from `first` */
    uint32_t first, count;
};

static uint32_t span_in(struct sequence sequence, int64_t place)
{
    return sequence.spans ? sequence.spans[place] : sequence.first + (uint32_t)place;
}

static struct sequence sequence_of(const struct kt_timeline_state *state, struct kt_track row)
{
    const struct kt_scene *scene = &state->index.scene;
    const struct kt_warp *warp = &scene->events->warps.items[row.warp];
    if (row.lane == KT_INNERMOST)
        return (struct sequence){NULL, warp->first_span, warp->span_count};
    const struct kt_lane *lane = kt_scene_lane(scene, row.warp, row.lane);
    return (struct sequence){&scene->lanes.spans.items[lane->first], 0, lane->count};
}

/* The place at which to start looking, from the selection or else from the cursor. */
static int64_t place_beside(const struct kt_timeline_state *state, uint32_t warp,
                            struct sequence sequence, int step)
{
    const struct kt_events *events = &state->viewer->events;
    double tick = kt_events_tick(events, events->warps.items[warp].clock, state->cursor_ns);
    uint32_t pivot = state->selected.span != KT_NONE
                         ? state->selected.span + (step > 0)
                         : kt_scene_seek(&state->index.scene, warp, tick);
    int64_t low = 0, high = sequence.count;
    while (low < high) {
        int64_t middle = low + (high - low) / 2;
        if (span_in(sequence, middle) < pivot)
            low = middle + 1;
        else
            high = middle;
    }
    return step > 0 ? low : low - 1;
}

/* `wanted` is by site, and may be NULL. */
static uint32_t scan(const struct kt_timeline_state *state, struct sequence sequence, int64_t place,
                     int step, const bool *wanted)
{
    for (; place >= 0 && place < sequence.count; place += step)
        if (!wanted || wanted[state->viewer->events.spans.items[span_in(sequence, place)].site])
            return span_in(sequence, place);
    return KT_NONE;
}

static void select_neighbour(struct kt_timeline_state *state, int step)
{
    struct kt_track row = kt_timeline_row(state);
    if (row.warp == KT_NONE) {
        kt_viewer_say(state->viewer, "Move to the row of a warp first; Enter opens a group.");
        return;
    }
    struct sequence sequence = sequence_of(state, row);
    int64_t place = place_beside(state, row.warp, sequence, step);
    uint32_t span = scan(state, sequence, place, step, state->viewer->shown);
    if (span == KT_NONE && state->selected.span == KT_NONE)
        span = scan(state, sequence, place - step, -step, state->viewer->shown);
    if (span != KT_NONE)
        go_to_span(state, row.warp, span);
}

/* Looks on through the warp under the cursor, and then through the others in their order. */
static bool find_span(struct kt_timeline_state *state, const bool *wanted, int step)
{
    struct kt_track row = kt_timeline_row(state);
    size_t count = state->index.members.count;
    size_t member = row.warp == KT_NONE ? state->index.groups.items[row.group].first
                                        : kt_timeline_place(state, row.warp);
    for (size_t i = 0; i <= count; i++, member = (member + (step > 0 ? 1 : count - 1)) % count) {
        uint32_t warp = state->index.members.items[member];
        struct sequence all = sequence_of(state, (struct kt_track){KT_NONE, warp, KT_INNERMOST});
        int64_t place = !i && row.warp != KT_NONE ? place_beside(state, warp, all, step)
                        : step > 0                ? 0
                                                  : (int64_t)all.count - 1;
        uint32_t span = scan(state, all, place, step, wanted);
        if (span == KT_NONE)
            continue;
        struct kt_interval time = kt_timeline_span_time(state, warp, span);
        if (time.end_ns > time.start_ns && time.end_ns - time.start_ns < kt_timeline_step(state))
            return jump(state, warp, span);
        go_to_span(state, warp, span);
        return kt_timeline_reveal(state, warp, span);
    }
    return false;
}

static bool row_matches(const void *list, size_t index, const char *text)
{
    const struct kt_timeline_state *state = list;
    struct kt_track row = state->rows.items[index];
    return strcasestr(row.warp == KT_NONE ? kt_timeline_group_name(state, row.group).text
                                          : kt_timeline_role_name(state, row.warp),
                      text);
}

static bool find(struct kt_timeline_state *state, const struct kt_input *input)
{
    const struct kt_viewer *viewer = state->viewer;
    bool *wanted = calloc(viewer->trace->sites.count + 1, sizeof *wanted);
    for (uint32_t i = 0; wanted && i < viewer->trace->sites.count; i++)
        wanted[i] = (!viewer->shown || viewer->shown[i]) &&
                    strcasestr(kt_viewer_site(viewer, i)->name, input->text);
    bool found =
        wanted && find_span(state, wanted, input->request == KT_REQUEST_FIND_NEXT ? 1 : -1);
    free(wanted);
    if (!found && (found = kt_scroll_find(&state->scroll, input, row_matches, state)))
        pick(state);
    return found;
}

static void fit_selection(struct kt_timeline_state *state)
{
    struct kt_selection selected = state->selected;
    if (state->measuring)
        fit(state, kt_timeline_measured(state), 0.95);
    else if (selected.span != KT_NONE)
        fit(state, kt_timeline_span_time(state, selected.warp, selected.span), 0.95);
    else if (selected.warp != KT_NONE)
        fit(state, kt_timeline_life(&state->index, selected.warp), 1);
}

static void pan(struct kt_timeline_state *state, int64_t cells)
{
    centre_cursor_in_cell(state, kt_timeline_cell_at(state, state->cursor_ns) + cells);
    if (cursor_column(state) < 0 || cursor_column(state) >= state->plot.width || llabs(cells) > 1)
        pan_to(state, state->first + cells);
    pick(state);
}

static bool click(struct kt_timeline_state *state, const struct kt_input *input)
{
    struct kt_area plot = state->plot;
    int64_t column = input->x - plot.x;
    bool on_plot = kt_area_holds(plot, input->x, input->y);
    if (on_plot && input->y == plot.y)
        centre_cursor_in_cell(state, ((2 * column + 1) << state->level) / 2);
    else if (on_plot)
        centre_cursor_in_cell(state, state->first + column);
    bool on_row = kt_scroll_handle(&state->scroll, input);
    if (on_row && column < 0)
        state->arranged = kt_timeline_fold(state);
    return on_plot || on_row;
}

/* The wheel scrolls over the names, and zooms over the plot. */
static bool move(struct kt_timeline_state *state, const struct kt_input *input)
{
    bool wheel = input->request == KT_REQUEST_WHEEL_UP || input->request == KT_REQUEST_WHEEL_DOWN;
    if (wheel && kt_area_holds(state->plot, input->x, input->y)) {
        if (cursor_column(state) != input->x - state->plot.x)
            centre_cursor_in_cell(state, state->first + input->x - state->plot.x);
        zoom(state, input->request == KT_REQUEST_WHEEL_UP);
    } else if (input->request == KT_REQUEST_OPEN) {
        state->arranged = kt_timeline_fold(state);
    } else if (input->request == OPEN_ALL || input->request == CLOSE_ALL) {
        state->arranged = kt_timeline_fold_all(state, input->request == OPEN_ALL);
    } else if (!(input->request == KT_REQUEST_CLICK ? click(state, input)
                                                    : kt_scroll_handle(&state->scroll, input))) {
        return false;
    }
    if (state->arranged)
        pick(state);
    return true;
}

static bool handle(struct kt_viewer *viewer, void *opaque, const struct kt_input *input)
{
    struct kt_timeline_state *state = opaque;
    if (!viewer->events.warps.count || !state->arranged || !state->index.width)
        return false;
    switch (input->request) {
    case ZOOM_IN:
    case ZOOM_OUT:
        zoom(state, input->request == ZOOM_IN);
        if (state->selected.span == KT_NONE)
            pick(state);
        return true;
    case PAN_LEFT:
    case PAN_RIGHT:
        pan(state, state->plot.width / (input->request == PAN_LEFT ? -4 : 4));
        return true;
    case KT_REQUEST_LEFT:
    case KT_REQUEST_RIGHT:
        pan(state, input->request == KT_REQUEST_LEFT ? -1 : 1);
        return true;
    case SELECT_PREVIOUS:
    case SELECT_NEXT:
        select_neighbour(state, input->request == SELECT_NEXT ? 1 : -1);
        return true;
    case FIT_SELECTION:
        fit_selection(state);
        return true;
    case FIT_ALL:
        state->level = 0;
        return true;
    case MEASURE:
        state->measuring ^= true;
        state->anchor_ns = state->cursor_ns;
        return true;
    case REGROUP:
        do
            state->grouping = (state->grouping + 1) % KT_GROUPINGS;
        while (!can_group(state, state->grouping));
        state->arranged = false;
        return true;
    case KT_REQUEST_CANCEL:
        state->measuring = false;
        state->selected.span = KT_NONE;
        return false;
    default:
        return kt_input_finds(input) ? find(state, input) : move(state, input);
    }
}

static void release(void *opaque)
{
    struct kt_timeline_state *state = opaque;
    kt_timeline_free(&state->index);
    kt_array_free(&state->open_groups);
    kt_array_free(&state->open_warps);
    kt_array_free(&state->rows);
    kt_array_free(&state->samples);
}

static const struct kt_binding bindings[] = {
    {"w + =", ZOOM_IN, "zoom in on the cursor", "in"},
    {"s -", ZOOM_OUT, "zoom out", "out"},
    {"a", PAN_LEFT, "pan left", NULL},
    {"d", PAN_RIGHT, "pan right", "pan"},
    {"<Left>", KT_REQUEST_LEFT, "cursor a cell back", NULL},
    {"<Right>", KT_REQUEST_RIGHT, "cursor a cell on", NULL},
    {",", SELECT_PREVIOUS, "select the range before", NULL},
    {".", SELECT_NEXT, "select the next range", "next"},
    {"f", FIT_SELECTION, "zoom to the selection", "fit"},
    {"<Enter>", KT_REQUEST_OPEN, "unfold or fold the row", "fold"},
    {"o", REGROUP, "group by SM, block, role", "group"},
    {"0", FIT_ALL, "show the whole launch", "all"},
    {"m", MEASURE, "measure from the cursor", "measure"},
    {"E", OPEN_ALL, "unfold all by a level", NULL},
    {"C", CLOSE_ALL, "fold all by a level", NULL},
    {0},
};

const struct kt_view kt_timeline_view = {
    .name = "timeline",
    .bindings = bindings,
    .state_size = sizeof(struct kt_timeline_state),
    .topics = KT_TOPIC_EVENTS | KT_TOPIC_FILTER,
    .prepare = prepare,
    .follow = follow,
    .draw = draw,
    .handle = handle,
    .release = release,
};
