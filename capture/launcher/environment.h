/* The environment of a child: "NAME=value" strings. */
#pragma once

#include "base/file.h"

/* These fail only when memory runs out. */
bool kt_environment_copy(kt_strings *environment);
bool kt_environment_put(kt_strings *environment, const char *assignment);
bool kt_environment_set(kt_strings *environment, const char *name, const char *value);
/* Adds to a colon-separated list. */
bool kt_environment_extend(kt_strings *environment, const char *name, const char *item,
                           bool in_front);

const char *kt_environment_get(const kt_strings *environment, const char *name);
/* The list as exec wants it, valid until the next change; NULL when memory runs out. */
char *const *kt_environment_list(kt_strings *environment);
