#include "tui/screen/scroll.h"

enum {
    WHEEL_ROWS = 3
};

static size_t visible_rows(const struct kt_scroll *scroll)
{
    return (size_t)KT_MAX(scroll->area.height, 1);
}

void kt_scroll_show(struct kt_scroll *scroll, size_t count, struct kt_area area)
{
    scroll->count = count;
    scroll->area = area;
    size_t visible = visible_rows(scroll);
    scroll->cursor = KT_MIN(scroll->cursor, count ? count - 1 : 0);
    if (scroll->top == SIZE_MAX)
        scroll->top = scroll->cursor - KT_MIN(scroll->cursor, visible / 2);
    scroll->top = KT_MIN(scroll->top, KT_MIN(scroll->cursor, count - KT_MIN(count, visible)));
    if (scroll->cursor >= scroll->top + visible)
        scroll->top = scroll->cursor + 1 - visible;
    scroll->end = area.height > 0 ? KT_MIN(scroll->top + visible, count) : scroll->top;
}

void kt_scroll_to(struct kt_scroll *scroll, size_t row)
{
    scroll->cursor = row;
    if (row < scroll->top || row >= scroll->end)
        scroll->top = SIZE_MAX; /* centred once the height is known */
}

static size_t moved(size_t row, size_t step, bool back)
{
    return back ? row - KT_MIN(step, row) : row + step;
}

bool kt_scroll_handle(struct kt_scroll *scroll, const struct kt_user_input *input)
{
    int request = input->request;
    size_t visible = visible_rows(scroll), step;
    kt_scroll_show(scroll, scroll->count, scroll->area);
    if (request == KT_REQUEST_CLICK) {
        size_t row = scroll->top + (size_t)(input->y - scroll->area.y);
        if (!kt_area_holds(scroll->area, input->x, input->y) || row >= scroll->count)
            return false;
        scroll->cursor = row;
        return true;
    }
    if (request == KT_REQUEST_UP || request == KT_REQUEST_DOWN)
        step = 1;
    else if (request == KT_REQUEST_WHEEL_UP || request == KT_REQUEST_WHEEL_DOWN)
        step = WHEEL_ROWS;
    else if (request == KT_REQUEST_HALF_PAGE_UP || request == KT_REQUEST_HALF_PAGE_DOWN)
        step = (visible + 1) / 2;
    else if (request == KT_REQUEST_PAGE_UP || request == KT_REQUEST_PAGE_DOWN)
        step = visible;
    else if (request == KT_REQUEST_FIRST || request == KT_REQUEST_LAST)
        step = scroll->count;
    else
        return false;
    bool back = request == KT_REQUEST_UP || request == KT_REQUEST_WHEEL_UP ||
                request == KT_REQUEST_HALF_PAGE_UP || request == KT_REQUEST_PAGE_UP ||
                request == KT_REQUEST_FIRST;
    scroll->cursor = moved(scroll->cursor, step, back);
    if (step > 1)
        scroll->top = moved(scroll->top, step, back);
    kt_scroll_show(scroll, scroll->count, scroll->area);
    return true;
}

bool kt_scroll_find(struct kt_scroll *scroll, const struct kt_user_input *input,
                    bool (*matches)(const void *list, size_t row, const char *text),
                    const void *list)
{
    if (!kt_user_input_finds(input))
        return false;
    size_t count = scroll->count;
    for (size_t step = 1; step <= count; step++) {
        size_t ahead = input->request == KT_REQUEST_FIND_NEXT ? step : count - step;
        size_t row = (scroll->cursor + ahead) % count;
        if (matches(list, row, input->text)) {
            kt_scroll_to(scroll, row);
            return true;
        }
    }
    return false;
}

void kt_scroll_draw_bar(const struct kt_scroll *scroll, struct kt_grid *grid)
{
    size_t visible = scroll->end - scroll->top;
    if (!visible || visible >= scroll->count)
        return;
    size_t length = KT_MAX(1, visible * visible / scroll->count);
    size_t first = scroll->top * (visible - length) / (scroll->count - visible);
    for (size_t i = 0; i < visible; i++) {
        bool thumb = i >= first && i < first + length;
        kt_grid_put(grid, scroll->area.x + scroll->area.width - 1, scroll->area.y + (int)i,
                    thumb ? U'┃' : ' ', KT_FAINT);
    }
}
