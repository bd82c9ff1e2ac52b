/* The environment of a child: "NAME=value" strings. */
#pragma once

#include "base/file.h"

/* These four fail only when memory runs out. */

/* Appends the environment of this process. */
bool kt_environment_copy(kt_strings *environment);
/* Both replace a variable of the same name. */
bool kt_environment_put(kt_strings *environment, const char *assignment);
bool kt_environment_set(kt_strings *environment, const char *name, const char *value);
/* Adds to a colon-separated list. */
bool kt_environment_extend(kt_strings *environment, const char *name, const char *item,
                           bool in_front);

/* Returns the value, valid until the variable changes, or NULL. */
const char *kt_environment_get(const kt_strings *environment, const char *name);
/* The list as exec wants it, valid until the next change; NULL when memory runs out. */
char *const *kt_environment_list(kt_strings *environment);
