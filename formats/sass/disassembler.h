/* Runs nvdisasm. */
#pragma once

#include "base/buffer.h"

enum kt_sass_lines {
    KT_SASS_NO_LINES,
    KT_SASS_SOURCE_LINES,
    KT_SASS_ALL_LINES /* also where each was inlined, and those of the PTX */
};

/* Appends the SASS of one function of a cubin, or with NULL of all. */
bool kt_disassemble(const struct kt_buffer *cubin, const char *symbol, enum kt_sass_lines lines,
                    double seconds, struct kt_buffer *sass, struct kt_error *error);
