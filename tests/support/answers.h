/* Checks what `ktrace stats` and `ktrace diff` print against answers known by construction. */
#pragma once

#include "tests/support/builder.h"

/* Runs $KTRACE with --format tsv, and returns these columns, separated by spaces, of every row:
 * columns_of("stats x.ktrace", "name count") is "wait 4\nwork 2\n". */
const char *columns_of(const char *arguments, const char *columns);

#define assert_stats(path, options, columns, expected)                                             \
    assert_string_equal(columns_of(text_of("stats %s %s", path, options), columns), expected)
