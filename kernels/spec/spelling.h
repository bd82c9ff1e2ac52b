/* Finds a word among the valid ones, or says which was probably meant. */
#pragma once

#include "base/error.h"

#include <stddef.h>

/* Sets `index`, which may be NULL, to the word's place in `words`, which ends with NULL. Else fails
 * with the nearest word and all the valid ones. `kind` says what a word is, such as "key". */
bool kt_spelling_find(const char *word, const char *const *words, const char *kind, size_t *index,
                      struct kt_error *error);
