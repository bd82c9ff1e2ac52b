/* Opens the spools of a capture that was never published, because ktrace itself was killed. */
#pragma once

#include "model/trace.h"

/* A capture is staged in a directory of this name, inside its target. */
#define KT_STAGING_PREFIX ".ktrace-staging-"
/* There, the options that leave data out. */
#define KT_SAMPLING_FILE "sampling"

/* Returns the directory itself if it holds spools, else its newest staging directory that does, as
 * a path to free; else NULL. */
char *kt_salvage_find(const char *directory);
/* Adds the processes of what kt_salvage_find finds, if anything, to a trace, marked incomplete.
 * Changes nothing there. It serves as the `open_raw_records` of struct kt_open_options. */
bool kt_salvage_open(struct kt_trace *trace, const char *directory, struct kt_error *error);
