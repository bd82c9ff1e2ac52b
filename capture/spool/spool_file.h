/* Reads a spool at any offset. It is read and not mapped, so that a spool of many gigabytes never
 * counts as this process's memory. Readers share nothing, so each thread may have its own. */
#pragma once

#include "base/error.h"

#include <stddef.h>
#include <stdint.h>

/* Set `descriptor`, which stays the caller's, and zero the rest. */
struct kt_spool_file {
    int descriptor;
    uint64_t window_offset;
    size_t window_size;
    uint8_t window[16 << 10]; /* small reads are served from here */
};

/* Fails unless all of the bytes are there. */
bool kt_spool_file_read(struct kt_spool_file *file, uint64_t offset, void *to, size_t size,
                        struct kt_error *error);
