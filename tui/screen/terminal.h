/* The only file that knows of ncurses. The terminal is put back on any signal that ends or stops
 * the program. */
#pragma once

#include "base/text.h"
#include "tui/screen/grid.h"

/* Takes the screen over. Keys come from stdin, or from /dev/tty if that is no terminal. */
bool kt_terminal_open(bool mouse, struct kt_error *error);
/* Puts the terminal back as it was. */
void kt_terminal_close(void);
/* In cells, as it is now. */
void kt_terminal_size(int *width, int *height);
/* 256, 16 or 0. */
int kt_terminal_colours(void);
/* Sends the cells that differ from what the screen has. */
void kt_terminal_show(const struct kt_grid *grid);
/* While it is set, a wait of more than a moment is pointed out. */
void kt_terminal_set_busy(bool busy);
/* Makes the next showing repaint every cell. */
void kt_terminal_forget(void);
/* Waits for a key, which is "" after a resize or an unknown one. Fails once input has ended. */
bool kt_terminal_read_key(struct kt_label *key);
/* Whether a key is waiting to be read. */
bool kt_terminal_has_key(void);
