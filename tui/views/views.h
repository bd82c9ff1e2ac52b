#pragma once

#include "tui/viewer/view.h"

/* The views of a trace, in the order of their tabs. Ends with NULL. */
extern const struct kt_view *const kt_trace_views[];
