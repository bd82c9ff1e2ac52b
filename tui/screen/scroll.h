/* A cursor in a list that scrolls. All zeroes is at the top. */
#pragma once

#include "tui/screen/grid.h"
#include "tui/screen/keys.h"

struct kt_scroll {
    size_t cursor, top;
    size_t count, end;   /* as last shown: rows from `top` to before `end` are in sight */
    struct kt_area area; /* the same */
};

/* Brings the cursor into sight. */
void kt_scroll_show(struct kt_scroll *scroll, size_t count, struct kt_area area);
/* Moves the cursor, and shows it mid-screen if it was out of sight. */
void kt_scroll_to(struct kt_scroll *scroll, size_t row);
/* Returns whether the input was one to move: a key, a click on a row, or the wheel. */
bool kt_scroll_handle(struct kt_scroll *scroll, const struct kt_user_input *input);
/* Answers a request to find. Returns whether a row matched; the cursor is then on it. */
bool kt_scroll_find(struct kt_scroll *scroll, const struct kt_user_input *input,
                    bool (*matches)(const void *list, size_t row, const char *text),
                    const void *list);
/* In the area's last column, if there are rows out of sight. */
void kt_scroll_draw_bar(const struct kt_scroll *scroll, struct kt_grid *grid);

/* The screen line of a row that is in sight. */
static inline int kt_scroll_y(const struct kt_scroll *scroll, size_t row)
{
    return scroll->area.y + (int)(row - scroll->top);
}

/* Whether it asks for the next match of a search, or the one before. */
static inline bool kt_user_input_finds(const struct kt_user_input *input)
{
    return input->request == KT_REQUEST_FIND_NEXT || input->request == KT_REQUEST_FIND_PREVIOUS;
}
