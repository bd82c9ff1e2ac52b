/* The trials of a search, as a table that can be sorted. */
#pragma once

#include "tui/viewer/session.h"

/* `path` is one that kt_result_recognise accepts. With no `options`, prints the table instead. */
bool kt_trials_show(const char *path, const struct kt_session_options *options,
                    struct kt_error *error);
