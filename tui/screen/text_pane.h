/* Lines of styled text with a cursor. They scroll both ways, and can be searched. */
#pragma once

#include "base/buffer.h"
#include "tui/screen/scroll.h"

struct kt_text_line {
    size_t first_run;
    uint32_t tag; /* the view's own: a site, a line number */
};

struct kt_text_run {
    size_t offset;
    struct kt_style style;
};

/* All zeroes is empty. */
struct kt_text_pane {
    int gutter;             /* optional: columns at the left that do not scroll sideways */
    bool marks_cursor_only; /* optional: the cursor's line keeps its colours */

    KT_ARRAY(struct kt_text_line) lines;
    KT_ARRAY(struct kt_text_run) runs;
    struct kt_buffer texts;
    int hidden; /* columns scrolled out */
    struct kt_scroll scroll;
};

/* Empties the pane, and leaves the cursor where it was. */
void kt_text_pane_clear(struct kt_text_pane *pane);
/* Starts a line. */
void kt_text_pane_line(struct kt_text_pane *pane, uint32_t tag);
/* Appends to the latest line. Tabs are expanded when drawn, and a carriage return is left out. */
void kt_text_pane_add(struct kt_text_pane *pane, struct kt_style style, const char *format, ...)
    KT_PRINTF(3);
/* Fails if memory ran out while text was added. */
bool kt_text_pane_check(const struct kt_text_pane *pane, struct kt_error *error);

/* The cursor takes the first column of the area. */
void kt_text_pane_draw(struct kt_text_pane *pane, struct kt_grid *grid, struct kt_area area);
/* Moves and finds. Returns whether the input had an answer. */
bool kt_text_pane_handle(struct kt_text_pane *pane, const struct kt_user_input *input);
/* Of the line under the cursor; KT_NONE if there is none. */
uint32_t kt_text_pane_tag(const struct kt_text_pane *pane);
/* Moves to the first line with this tag, and returns whether there is one. */
bool kt_text_pane_select(struct kt_text_pane *pane, uint32_t tag);
/* Moves up or down to the next line that has a tag, and returns whether there is one. */
bool kt_text_pane_step(struct kt_text_pane *pane, int step);
void kt_text_pane_free(struct kt_text_pane *pane);
