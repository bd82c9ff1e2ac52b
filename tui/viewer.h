/* The viewer's state, and the frame around its views. It takes keys and fills a grid. */
#pragma once

#include "analyze/stats.h"
#include "base/file.h"
#include "tui/grid.h"
#include "tui/keys.h"

struct kt_viewer;

/* A new view is one of these, and a row in viewer.c. */
struct kt_view {
    const char *name, *hints;
    size_t state_size; /* starts as zeroes */
    /* Called before the view is first drawn for a launch; may be NULL. */
    bool (*prepare)(struct kt_viewer *viewer, void *state, struct kt_error *error);
    void (*draw)(struct kt_viewer *viewer, void *state, struct kt_grid *grid, struct kt_area area);
    void (*handle)(struct kt_viewer *viewer, void *state, enum kt_request request);
    void (*release)(void *state);
};

extern const struct kt_view kt_timeline_view, kt_histogram_view, kt_resource_view;

enum {
    KT_VIEW_COUNT = 3
};

struct kt_viewer {
    const struct kt_trace *trace;
    kt_strings notices;
    uint32_t *places; /* of each site in the palette */

    size_t launch;
    bool loaded;
    struct kt_events events;

    size_t view;
    void *states[KT_VIEW_COUNT];
    bool prepared[KT_VIEW_COUNT];
    bool showing_help, finished;
};

/* The viewer must be freed even if this fails. The trace needs a launch. */
bool kt_viewer_open(struct kt_viewer *viewer, const struct kt_trace *trace, struct kt_error *error);
bool kt_viewer_draw(struct kt_viewer *viewer, struct kt_grid *grid, int width, int height,
                    struct kt_error *error);
/* Call after a draw: views act on what they last showed. */
void kt_viewer_press(struct kt_viewer *viewer, const char *key);
void kt_viewer_free(struct kt_viewer *viewer);

uint8_t kt_viewer_colour(const struct kt_viewer *viewer, uint32_t site);

/* A cursor in a list that scrolls. */
struct kt_scroll {
    size_t cursor, top;
    size_t count, visible; /* as last shown */
};

/* Brings the cursor into sight. */
void kt_scroll_show(struct kt_scroll *scroll, size_t count, int visible);
/* Returns whether the request was one to move. */
bool kt_scroll_handle(struct kt_scroll *scroll, enum kt_request request);
