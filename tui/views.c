#include "tui/views.h"

extern const struct kt_view kt_timeline_view, kt_resource_view;

const struct kt_view *const kt_trace_views[] = {&kt_timeline_view, &kt_resource_view, NULL};
