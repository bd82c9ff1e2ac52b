/* Users' texts, quoted for a format once, so that an export need not do so for every row. */
#pragma once

#include "base/file.h"

/* Appends to `quoted` what `write` prints for the text. Fails only without memory. */
bool kt_quoted_add(kt_strings *quoted, void (*write)(FILE *out, const char *text),
                   const char *text);
