#pragma once

#include <stdio.h>

/* Returns a stream that compresses into `out`, or NULL without memory. Closing it completes the
 * gzip data and leaves `out` open. */
FILE *kt_gzip_open(FILE *out);
