#include "tui/views/host_strip.h"

#include "analyze/raster/palette.h"
#include "tui/screen/theme.h"

#include <math.h>

enum {
    GUTTER = 16,
    MAX_TRACKS = 64,
    MAX_NESTING = 3
};

static int compare_items(const void *left, const void *right, void *context)
{
    const struct kt_activity *activities = context;
    const struct kt_activity *a = &activities[((const struct kt_host_item *)left)->activity];
    const struct kt_activity *b = &activities[((const struct kt_host_item *)right)->activity];
    return a->start_ns != b->start_ns ? KT_COMPARE(a->start_ns, b->start_ns)
                                      : KT_COMPARE(b->end_ns, a->end_ns);
}

/* Returns KT_NONE once there are too many. */
static uint32_t find_track(struct kt_host_strip *strip, struct kt_host_track wanted)
{
    kt_array_each (track, &strip->tracks)
        if (track->is_thread == wanted.is_thread && track->number == wanted.number &&
            track->depth == wanted.depth && track->is_holds == wanted.is_holds)
            return (uint32_t)(track - strip->tracks.items);
    if (strip->tracks.count == MAX_TRACKS)
        return KT_NONE;
    if (!kt_array_push(&strip->tracks, wanted))
        return KT_NONE;
    return (uint32_t)strip->tracks.count - 1;
}

static void assign_tracks(struct kt_host_strip *strip, const struct kt_trace *trace)
{
    int64_t busy_until[MAX_TRACKS];
    for (size_t i = 0; i < MAX_TRACKS; i++)
        busy_until[i] = INT64_MIN;
    /* Holds come first, so that their row is never among those that do not fit. */
    kt_array_each (item, &strip->items)
        if (trace->activities.items[item->activity].kind == KT_ACTIVITY_HOLD)
            item->track = find_track(strip, (struct kt_host_track){.is_holds = true});
    kt_array_each (item, &strip->items) {
        const struct kt_activity *activity = &trace->activities.items[item->activity];
        if (activity->kind == KT_ACTIVITY_HOLD)
            continue;
        struct kt_host_track track = {.is_thread = kt_activity_is_on_thread(activity),
                                      .number = activity->track};
        /* An NVTX range goes one row deeper for each range that is still open. */
        for (;; track.depth++) {
            item->track = find_track(strip, track);
            if (item->track == KT_NONE || !track.is_thread || track.depth + 1 == MAX_NESTING)
                break;
            if (busy_until[item->track] <= activity->start_ns)
                break;
        }
        if (item->track != KT_NONE)
            busy_until[item->track] = activity->end_ns;
    }
}

static void take_in(struct kt_host_strip *strip, int64_t start_ns, int64_t end_ns)
{
    strip->start_ns = KT_MIN(strip->start_ns, start_ns);
    strip->end_ns = KT_MAX(strip->end_ns, end_ns);
}

static void build(struct kt_host_strip *strip, const struct kt_trace *trace, uint32_t device)
{
    strip->device = device;
    strip->built = true;
    strip->tracks.count = strip->items.count = 0;
    strip->start_ns = INT64_MAX;
    strip->end_ns = INT64_MIN;
    kt_array_each (launch, &trace->launches)
        if (launch->device == device)
            take_in(strip, launch->start_ns, launch->start_ns + launch->duration_ns);
    for (uint32_t i = 0; i < trace->activities.count; i++) {
        const struct kt_activity *activity = &trace->activities.items[i];
        if (activity->device != device)
            continue;
        if (kt_array_push(&strip->items, (struct kt_host_item){i, KT_NONE}))
            take_in(strip, activity->start_ns, activity->end_ns);
    }
    if (strip->items.count)
        qsort_r(strip->items.items, strip->items.count, sizeof *strip->items.items, compare_items,
                trace->activities.items);
    assign_tracks(strip, trace);
}

int kt_host_strip_update(struct kt_host_strip *strip, const struct kt_viewer *viewer)
{
    const struct kt_launch *launch = kt_viewer_launch(viewer);
    if (!strip->built || strip->device != launch->device)
        build(strip, viewer->trace, launch->device);
    bool alone = viewer->trace->launches.count == 1 && !strip->items.count;
    return alone || launch->unit == KT_TICKS_CYCLES_ONLY ? 0 : 2 + (int)strip->tracks.count;
}

struct canvas {
    struct kt_grid *grid;
    int x, width;
    int64_t origin_ns;
    double from_ns, cell_ns;
};

static double column_of(const struct canvas *canvas, int64_t ns)
{
    return ((double)(ns - canvas->origin_ns) - canvas->from_ns) / canvas->cell_ns;
}

/* What is shorter than a cell is drawn as a line. */
static void draw_slice(const struct canvas *canvas, int y, int64_t start_ns, int64_t end_ns,
                       uint8_t colour, const char *name)
{
    double from = column_of(canvas, start_ns), to = column_of(canvas, end_ns);
    if (to < 0 || from >= canvas->width)
        return;
    int first = (int)fmax(from, 0), width = (int)fmin(round(to), canvas->width) - first,
        x = canvas->x + first;
    struct kt_style solid = KT_STYLE(.foreground = kt_theme_ink_on(colour), .background = colour);
    if (to - from < 1 || width < 1) {
        kt_grid_put(canvas->grid, x, y, U'┃', KT_INK(colour));
        return;
    }
    kt_grid_fill(canvas->grid, x, y, width, canvas->grid->colours ? ' ' : '_', solid);
    kt_grid_put(canvas->grid, x, y, U'▏', solid);
    if (width > 3)
        kt_grid_name(canvas->grid, x + 1, y, width - 1, solid, name);
}

static void draw_ruler(const struct canvas *canvas, int y, const struct kt_launch *launch)
{
    double length = canvas->cell_ns * canvas->width;
    kt_grid_printf(canvas->grid, 1, y, GUTTER - 1, KT_FAINT, "%s/cell",
                   kt_text_duration(canvas->cell_ns).text);
    kt_grid_printf(canvas->grid, canvas->x, y, canvas->width, KT_FAINT, "▏%s",
                   kt_text_duration(canvas->from_ns).text);
    kt_grid_right(canvas->grid, canvas->x + canvas->width, y, KT_FAINT,
                  kt_text_duration(canvas->from_ns + length).text);
    double middle = column_of(canvas, launch->start_ns + launch->duration_ns / 2);
    kt_grid_put(canvas->grid, canvas->x + (int)fmin(middle, canvas->width - 1), y, U'▼',
                KT_STYLE(.foreground = KT_COLOUR_ACCENT, .bold = true));
}

void kt_host_strip_draw(const struct kt_host_strip *strip, const struct kt_viewer *viewer,
                        struct kt_grid *grid, struct kt_area area)
{
    const struct kt_trace *trace = viewer->trace;
    const struct kt_launch *chosen = kt_viewer_launch(viewer);
    double whole = fmax((double)(strip->end_ns - strip->start_ns), 1),
           length = ldexp(whole, -(int)strip->zoom);
    double middle = (double)(chosen->start_ns - strip->start_ns) + (double)chosen->duration_ns / 2;
    int width = area.width - GUTTER - 1;
    struct canvas canvas = {grid,
                            GUTTER,
                            width,
                            strip->start_ns,
                            fmax(0, fmin(middle - length / 2, whole - length)),
                            length / width};
    draw_ruler(&canvas, kt_area_take_top(&area, 1).y, chosen);
    int y = kt_area_take_top(&area, 1).y;
    kt_grid_text(grid, 1, y, GUTTER, KT_PLAIN, "traced");
    kt_array_each (launch, &trace->launches)
        if (launch->device == strip->device)
            draw_slice(&canvas, y, launch->start_ns, launch->start_ns + launch->duration_ns,
                       (uint8_t)(KT_COLOUR_HUE + launch->kernel % KT_PALETTE_SIZE),
                       trace->kernels.items[launch->kernel].name);
    for (int i = 0; i < KT_MIN(area.height, (int)strip->tracks.count); i++) {
        const struct kt_host_track *track = &strip->tracks.items[i];
        if (track->is_holds) {
            kt_grid_text(grid, 1, area.y + i, GUTTER - 2, KT_INK(KT_COLOUR_WARNING), KT_HOLD_NAME);
            continue;
        }
        kt_grid_printf(grid, 1, area.y + i, GUTTER - 2, track->depth ? KT_FAINT : KT_PLAIN,
                       "%s %llu", track->is_thread ? "thread" : "stream",
                       (unsigned long long)track->number);
    }
    kt_array_each (item, &strip->items) {
        const struct kt_activity *activity = &trace->activities.items[item->activity];
        if (item->track < (uint32_t)area.height)
            draw_slice(&canvas, area.y + (int)item->track, activity->start_ns, activity->end_ns,
                       (uint8_t)(KT_COLOUR_HUE + activity->kind), activity->name);
    }
    if ((int)strip->tracks.count > area.height)
        kt_grid_put(grid, 0, area.y + area.height - 1, '+', KT_FAINT);
}

void kt_host_strip_free(struct kt_host_strip *strip)
{
    kt_array_free(&strip->tracks);
    kt_array_free(&strip->items);
}
