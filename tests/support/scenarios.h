/* The right answers for scenarios of tests/gpu/programs/counts.cu, checked against the open trace:
 * on a GPU a fresh capture, and without one the raw records of an earlier capture. */
#pragma once

#include "tests/support/inspect.h"

void check_forms(void);
void check_divergence(void);
void check_unbalanced(void);
/* Recorded with --buffer-size 64K, which had room for so many events of each warp. */
void check_overflow(unsigned kept);
void check_wraps(void);       /* of times.cu */
void check_short_wraps(void); /* the same, built with -DKTRACE_CLOCK32 */
