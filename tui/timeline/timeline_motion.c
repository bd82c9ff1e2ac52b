/* Zoom, pan, the cursor and the selection. The cursor is a time, so it stays put when cells change.
 */
#include "tui/timeline/timeline.h"

#include <math.h>

#define FINEST_CELL_NS 0.1

enum {
    MAX_LEVEL = 44,
    MARK_CONTEXT_NS = 200
};

void kt_timeline_pan_to(struct kt_timeline_state *state, int64_t first)
{
    int64_t width = state->plot.width;
    state->first = KT_MAX(0, KT_MIN(first, (width << state->level) - width));
}

void kt_timeline_move_cursor(struct kt_timeline_state *state, int64_t cell)
{
    cell = KT_MAX(0, KT_MIN(cell, ((int64_t)state->plot.width << state->level) - 1));
    state->cursor_ns = ((double)cell + 0.5) * kt_timeline_step(state);
}

int64_t kt_timeline_cursor_column(const struct kt_timeline_state *state)
{
    return kt_timeline_cell_at(state, state->cursor_ns) - state->first;
}

void kt_timeline_keep_cursor_in_sight(struct kt_timeline_state *state)
{
    state->cursor_ns = fmax(0, fmin(state->cursor_ns, state->index.end_ns * (1 - 1e-12)));
    int64_t column = kt_timeline_cursor_column(state);
    int64_t first = state->first;
    if (column < 0 || column >= state->plot.width)
        first += column - state->plot.width / 2;
    kt_timeline_pan_to(state, first);
}

static bool can_zoom_in(const struct kt_timeline_state *state)
{
    return state->level < MAX_LEVEL && kt_timeline_step(state) / 2 >= FINEST_CELL_NS;
}

void kt_timeline_zoom(struct kt_timeline_state *state, bool in)
{
    int64_t column = kt_timeline_cursor_column(state);
    if (in && can_zoom_in(state))
        state->level++;
    else if (!in && state->level > 0)
        state->level--;
    kt_timeline_pan_to(state, kt_timeline_cell_at(state, state->cursor_ns) - column);
}

void kt_timeline_fit(struct kt_timeline_state *state, struct kt_interval time, double share)
{
    double length = time.end_ns > time.start_ns ? time.end_ns - time.start_ns : MARK_CONTEXT_NS;
    for (state->level = 0; can_zoom_in(state); state->level++)
        if (length > kt_timeline_step(state) / 2 * state->plot.width * share)
            break;
    kt_timeline_pan_to(state, kt_timeline_cell_at(state, (time.start_ns + time.end_ns) / 2) -
                                  state->plot.width / 2);
    if (kt_timeline_cursor_column(state) < 0 ||
        kt_timeline_cursor_column(state) >= state->plot.width)
        state->cursor_ns = (time.start_ns + time.end_ns) / 2;
}

static void select_span(struct kt_timeline_state *state, uint32_t warp, uint32_t span)
{
    struct kt_viewer *viewer = state->viewer;
    uint32_t site =
        span == KT_NONE ? viewer->selection.site : viewer->events.spans.items[span].site;
    viewer->selection = state->selected = (struct kt_viewer_selection){site, warp, span};
}

void kt_timeline_go_to_span(struct kt_timeline_state *state, uint32_t warp, uint32_t span)
{
    select_span(state, warp, span);
    state->cursor_ns = kt_timeline_span_time(state, warp, span).start_ns;
}

bool kt_timeline_jump(struct kt_timeline_state *state, uint32_t warp, uint32_t span)
{
    if (span == KT_NONE) {
        select_span(state, warp, KT_NONE);
        kt_timeline_fit(state, kt_timeline_life(&state->index, warp), 0.9);
    } else {
        kt_timeline_go_to_span(state, warp, span);
        kt_timeline_fit(state, kt_timeline_span_time(state, warp, span), 0.4);
    }
    return kt_timeline_reveal(state, warp, span);
}

void kt_timeline_pick(struct kt_timeline_state *state)
{
    struct kt_timeline *index = &state->index;
    struct kt_timeline_track row = kt_timeline_row(state);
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
