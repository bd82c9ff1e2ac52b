#include "tui/terminal.h"

#include "analyze/palette.h"

#include <curses.h>
#include <langinfo.h>
#include <string.h>
#include <unistd.h>

static SCREEN *screen;
static bool has_unicode, has_colour;

bool kt_terminal_open(struct kt_error *error)
{
    FILE *input = isatty(STDIN_FILENO) ? stdin : fopen("/dev/tty", "re");
    if (!input || !(screen = newterm(NULL, stdout, input)))
        return kt_fail(error, "cannot use this terminal (TERM=%s); ktrace stats needs none",
                       getenv("TERM") ? getenv("TERM") : "");
    const char *no_colour = getenv("NO_COLOR");
    has_unicode = strcmp(nl_langinfo(CODESET), "UTF-8") == 0;
    has_colour = !(no_colour && *no_colour) && has_colors() && start_color() == OK &&
                 use_default_colors() == OK;
    cbreak();
    noecho();
    curs_set(0);
    keypad(stdscr, TRUE);
    set_escdelay(25);
    return true;
}

void kt_terminal_close(void)
{
    endwin();
    delscreen(screen);
}

void kt_terminal_size(int *width, int *height)
{
    getmaxyx(stdscr, *height, *width);
}

static int terminal_colour(uint8_t colour)
{
    static const int rich[] = {-1, 16, 231, 244, 203},
                     basic[] = {-1, COLOR_BLACK, COLOR_WHITE, -1, COLOR_RED};
    if (colour < KT_COLOUR_HUE)
        return COLORS >= 256 ? rich[colour] : basic[colour];
    return COLORS >= 256 ? kt_palette[colour - KT_COLOUR_HUE].xterm
                         : kt_palette[colour - KT_COLOUR_HUE].ansi;
}

static wchar_t shown_character(uint32_t character)
{
    if (has_unicode || character < 0x80)
        return (wchar_t)character;
    return character == 0xb7                           ? '.'
           : character == 0x25c6                       ? '*'
           : character >= 0x2580 && character < 0x25a0 ? '#'
                                                       : '?';
}

void kt_terminal_show(const struct kt_grid *grid)
{
    erase();
    for (int i = 0; i < grid->width * grid->height; i++) {
        const struct kt_cell *cell = &grid->cells.items[i];
        if (!cell->character)
            continue;
        int pair = has_colour ? alloc_pair(terminal_colour(cell->style.foreground),
                                           terminal_colour(cell->style.background))
                              : 0;
        attr_t attributes = (cell->style.bold ? A_BOLD : 0) | (cell->style.reverse ? A_REVERSE : 0);
        cchar_t drawn;
        setcchar(&drawn, (wchar_t[]){shown_character(cell->character), 0}, attributes,
                 (short)KT_MAX(pair, 0), NULL);
        mvadd_wch(i / grid->width, i % grid->width, &drawn);
    }
    refresh();
}

bool kt_terminal_read_key(struct kt_label *key)
{
    static const struct {
        int code;
        const char *name;
    } names[] = {
        {KEY_UP, "<Up>"},      {KEY_DOWN, "<Down>"},  {KEY_LEFT, "<Left>"}, {KEY_RIGHT, "<Right>"},
        {KEY_PPAGE, "<PgUp>"}, {KEY_NPAGE, "<PgDn>"}, {KEY_HOME, "<Home>"}, {KEY_END, "<End>"},
        {KEY_F(1), "<F1>"},    {'\t', "<Tab>"},       {' ', "<Space>"},
    };
    int code = getch();
    *key = kt_text_label("%c", code > ' ' && code < 0x7f ? code : 0);
    for (size_t i = 0; i < KT_COUNT(names); i++)
        if (names[i].code == code)
            *key = kt_text_label("%s", names[i].name);
    return code != ERR;
}
