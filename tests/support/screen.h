/* Screens of the viewer, as text. */
#pragma once

#include "tests/support/builder.h"

/* `options` come after "--dump 100x24", and so may give another size. */
const char *screen_with(const char *path, const char *keys, const char *options);
#define screen_of(path, keys) screen_with(path, keys, "")
/* The first line that holds `part`; fails the test if there is none. */
const char *line_with(const char *screen, const char *part);
