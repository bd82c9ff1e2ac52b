/* Puts the source files that a trace's sites name into it, so that they show on any machine. This
 * is for a capture just made: the paths in a trace from elsewhere are never to be followed. */
#pragma once

#include "model/trace.h"

/* Relative paths are tried from `directory` (NULL: this one), and then from this one. Adds a line
 * to `notes` for a file that is found but left out. Fails only without memory. */
bool kt_sources_attach(struct kt_trace *trace, const char *directory, struct kt_buffer *notes);
