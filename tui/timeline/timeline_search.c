/* Steps from span to span, and finds them by name. */
#include "tui/timeline/timeline.h"

#include <string.h>

/* The spans of a row, by start: those of one lane, or all of its warp. */
struct sequence {
    const uint32_t *spans; /* NULL: they count up from `first` */
    uint32_t first, count;
};

static uint32_t span_in(struct sequence sequence, int64_t place)
{
    return sequence.spans ? sequence.spans[place] : sequence.first + (uint32_t)place;
}

static struct sequence sequence_of(const struct kt_timeline_state *state,
                                   struct kt_timeline_track row)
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
    /* The first span that lies ahead. */
    uint32_t pivot = state->selected.span;
    if (pivot == KT_NONE)
        pivot = kt_scene_seek(&state->index.scene, warp, tick);
    else if (step > 0)
        pivot++;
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

void kt_timeline_select_neighbour(struct kt_timeline_state *state, int step)
{
    struct kt_timeline_track row = kt_timeline_row(state);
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
        kt_timeline_go_to_span(state, row.warp, span);
}

/* Looks on through the warp under the cursor, and then through the others in their order. */
static bool find_span(struct kt_timeline_state *state, const bool *wanted, int step)
{
    struct kt_timeline_track row = kt_timeline_row(state);
    size_t count = state->index.members.count;
    size_t member = row.warp == KT_NONE ? state->index.groups.items[row.group].first
                                        : kt_timeline_place(state, row.warp);
    size_t stride = step > 0 ? 1 : count - 1;
    for (size_t i = 0; i <= count; i++) {
        uint32_t warp = state->index.members.items[(member + i * stride) % count];
        struct sequence all =
            sequence_of(state, (struct kt_timeline_track){KT_NONE, warp, KT_INNERMOST});
        int64_t place = step > 0 ? 0 : (int64_t)all.count - 1;
        if (i == 0 && row.warp != KT_NONE)
            place = place_beside(state, warp, all, step);
        uint32_t span = scan(state, all, place, step, wanted);
        if (span == KT_NONE)
            continue;
        struct kt_interval time = kt_timeline_span_time(state, warp, span);
        if (time.end_ns > time.start_ns && time.end_ns - time.start_ns < kt_timeline_step(state))
            return kt_timeline_jump(state, warp, span);
        kt_timeline_go_to_span(state, warp, span);
        return kt_timeline_reveal(state, warp, span);
    }
    return false;
}

static bool row_matches(const void *list, size_t index, const char *text)
{
    const struct kt_timeline_state *state = list;
    struct kt_timeline_track row = state->rows.items[index];
    return strcasestr(row.warp == KT_NONE ? kt_timeline_group_name(state, row.group).text
                                          : kt_timeline_role_name(state, row.warp),
                      text);
}

static bool find_by_name(struct kt_timeline_state *state, const struct kt_user_input *input)
{
    const struct kt_viewer *viewer = state->viewer;
    bool *wanted = calloc(viewer->trace->sites.count + 1, sizeof *wanted);
    if (!wanted)
        return false;
    for (uint32_t i = 0; i < viewer->trace->sites.count; i++) {
        bool is_shown = !viewer->shown || viewer->shown[i];
        wanted[i] = is_shown && strcasestr(kt_viewer_site(viewer, i)->name, input->text);
    }
    bool found = find_span(state, wanted, input->request == KT_REQUEST_FIND_NEXT ? 1 : -1);
    free(wanted);
    return found;
}

bool kt_timeline_find(struct kt_timeline_state *state, const struct kt_user_input *input)
{
    if (find_by_name(state, input))
        return true;
    if (!kt_scroll_find(&state->scroll, input, row_matches, state))
        return false;
    kt_timeline_pick(state);
    return true;
}
