#include "tui/screen/text_pane.h"

#include "base/map.h"

#include <stdarg.h>
#include <string.h>

enum {
    TAB_WIDTH = 8,
    SIDE_STEP = 16
};

void kt_text_pane_clear(struct kt_text_pane *pane)
{
    pane->lines.count = pane->runs.count = pane->texts.size = 0;
}

void kt_text_pane_line(struct kt_text_pane *pane, uint32_t tag)
{
    if (!kt_array_push(&pane->lines, (struct kt_text_line){pane->runs.count, tag}))
        pane->texts.failed = true;
}

void kt_text_pane_add(struct kt_text_pane *pane, struct kt_style style, const char *format, ...)
{
    char *text;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    if (length < 0) {
        pane->texts.failed = true;
        return;
    }
    struct kt_text_run run = {pane->texts.size, style};
    kt_buffer_append(&pane->texts, text, (size_t)length + 1);
    free(text);
    if (pane->texts.failed)
        return;
    if (!kt_array_push(&pane->runs, run))
        pane->texts.failed = true;
}

bool kt_text_pane_check(const struct kt_text_pane *pane, struct kt_error *error)
{
    return kt_buffer_check(&pane->texts, error);
}

static size_t runs_end(const struct kt_text_pane *pane, size_t line)
{
    return line + 1 < pane->lines.count ? pane->lines.items[line + 1].first_run : pane->runs.count;
}

static const char *run_text(const struct kt_text_pane *pane, size_t run)
{
    return (const char *)pane->texts.bytes + pane->runs.items[run].offset;
}

static void draw_line(const struct kt_text_pane *pane, size_t line, struct kt_grid *grid,
                      struct kt_area area)
{
    int column = 0;
    for (size_t run = pane->lines.items[line].first_run; run < runs_end(pane, line); run++) {
        for (const char *text = run_text(pane, run); *text && column < area.width + pane->hidden;) {
            char first = *text;
            uint32_t character = kt_text_next_printable(&text);
            int x = column < pane->gutter ? column : column - pane->hidden;
            if (first == '\t') {
                column += TAB_WIDTH - KT_MAX(column - pane->gutter, 0) % TAB_WIDTH;
            } else if (first != '\r') {
                if (column < pane->gutter || x >= pane->gutter)
                    kt_grid_text(grid, area.x + x, area.y, area.width - x,
                                 pane->runs.items[run].style, kt_text_encode(character).text);
                column += kt_text_character_width(character);
            }
        }
    }
}

void kt_text_pane_draw(struct kt_text_pane *pane, struct kt_grid *grid, struct kt_area area)
{
    struct kt_scroll *scroll = &pane->scroll;
    kt_scroll_show(scroll, pane->lines.count, area);
    for (size_t line = scroll->top; line < scroll->end; line++) {
        int y = kt_scroll_y(scroll, line);
        draw_line(pane, line, grid, (struct kt_area){area.x + 1, y, area.width - 2, 1});
        if (line == scroll->cursor) {
            kt_grid_put(grid, area.x, y, '>', KT_PLAIN);
            kt_grid_restyle(grid, area.x, y, pane->marks_cursor_only ? 2 : area.width, KT_SELECTED);
        }
    }
    kt_scroll_draw_bar(scroll, grid);
}

static bool line_matches(const void *list, size_t line, const char *text)
{
    const struct kt_text_pane *pane = list;
    for (size_t run = pane->lines.items[line].first_run; run < runs_end(pane, line); run++)
        if (strcasestr(run_text(pane, run), text))
            return true;
    return false;
}

bool kt_text_pane_handle(struct kt_text_pane *pane, const struct kt_user_input *input)
{
    kt_scroll_show(&pane->scroll, pane->lines.count, pane->scroll.area);
    if (input->request == KT_REQUEST_LEFT) {
        pane->hidden = KT_MAX(pane->hidden - SIDE_STEP, 0);
        return true;
    }
    if (input->request == KT_REQUEST_RIGHT) {
        pane->hidden += SIDE_STEP;
        return true;
    }
    if (kt_scroll_handle(&pane->scroll, input))
        return true;
    return kt_scroll_find(&pane->scroll, input, line_matches, pane);
}

uint32_t kt_text_pane_tag(const struct kt_text_pane *pane)
{
    size_t cursor = pane->scroll.cursor;
    return cursor < pane->lines.count ? pane->lines.items[cursor].tag : KT_NONE;
}

bool kt_text_pane_select(struct kt_text_pane *pane, uint32_t tag)
{
    kt_array_each (line, &pane->lines) {
        if (line->tag == tag) {
            kt_scroll_to(&pane->scroll, (size_t)(line - pane->lines.items));
            return true;
        }
    }
    return false;
}

bool kt_text_pane_step(struct kt_text_pane *pane, int step)
{
    for (size_t line = pane->scroll.cursor + (size_t)step; line < pane->lines.count;
         line += (size_t)step) {
        if (pane->lines.items[line].tag != KT_NONE) {
            pane->scroll.cursor = line;
            return true;
        }
    }
    return false;
}

void kt_text_pane_free(struct kt_text_pane *pane)
{
    kt_array_free(&pane->lines);
    kt_array_free(&pane->runs);
    kt_buffer_free(&pane->texts);
}
