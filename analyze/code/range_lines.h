/* The lines of source that an annotation covers. */
#pragma once

#include <stdint.h>

/* The last line of the range that starts on `line`: that of its pop or its end, or else the end of
 * the enclosing braces. Where the line starts no range, that is the line itself. */
uint32_t kt_range_last_line(const char *source, uint32_t line);
