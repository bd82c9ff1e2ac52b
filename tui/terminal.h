/* Shows a grid on the terminal and reads its keys, through ncurses. */
#pragma once

#include "base/text.h"
#include "tui/grid.h"

bool kt_terminal_open(struct kt_error *error);
void kt_terminal_close(void);
void kt_terminal_size(int *width, int *height);
void kt_terminal_show(const struct kt_grid *grid);
/* Waits for a key, and gives its name, or "" after a resize. Fails when the terminal is gone. */
bool kt_terminal_read_key(struct kt_label *key);
