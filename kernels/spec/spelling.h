/* Finds a word among the valid ones, or says which was probably meant. */
#pragma once

#include "base/error.h"

#include <stddef.h>

/* `words` ends with NULL. `kind` is such as "key". `index` may be NULL. */
bool kt_spelling_find(const char *word, const char *const *words, const char *kind, size_t *index,
                      struct kt_error *error);
