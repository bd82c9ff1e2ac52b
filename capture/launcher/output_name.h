/* Lets each rank of a job name a directory of its own. */
#pragma once

#include "base/error.h"

/* Replaces %h with the host, %p with this process's id, %q{NAME} with a variable, and %% with %.
 * Returns a string to free, or NULL. */
char *kt_output_name_expand(const char *pattern, struct kt_error *error);
