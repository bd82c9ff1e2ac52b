/* The bytes of a file, piece by piece: unpacked if it is gzip, as UTF-8 if it is UTF-16, and
 * without a byte order mark. */
#pragma once

#include "base/error.h"
#include "base/progress.h"

#include <stdint.h>
#include <stdio.h>

struct kt_input {
    const uint8_t *bytes; /* the piece in hand */
    size_t size;          /* 0 at the end */
    bool is_gzip;
    uint64_t file_offset;        /* how much of the file has been read */
    struct kt_progress progress; /* follows file_offset, once the caller has begun it */
    struct kt_input_state *state;
};

/* Reads the first piece. The input needs kt_input_end even after a failure; the file is the
 * caller's. */
bool kt_input_begin(struct kt_input *input, FILE *file, struct kt_error *error);
bool kt_input_next(struct kt_input *input, struct kt_error *error);
bool kt_input_starts_with(const struct kt_input *input, const char *prefix);
void kt_input_end(struct kt_input *input);
