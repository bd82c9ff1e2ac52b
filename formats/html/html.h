/* One HTML file that needs nothing else: the page's script and style, and the trace as JSON. */
#pragma once

#include "model/trace.h"

/* The caller checks the stream for errors. */
bool kt_html_write(const struct kt_trace *trace, FILE *out, struct kt_error *error);
