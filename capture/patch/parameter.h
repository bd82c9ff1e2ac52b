/* Declares one more parameter for each annotated kernel of a cubin. No instruction changes: the
 * prologue reads it at an offset that it is told. */
#pragma once

#include "base/array.h"
#include "base/buffer.h"

/* The parameter holds 8 bytes. The odd size tells it from any that a program would declare. */
#define KT_ROOM_PARAMETER_SIZE 9

struct kt_added_parameter {
    char *kernel;     /* its symbol */
    uint32_t ordinal; /* which is also how many the kernel had */
};

typedef KT_ARRAY(struct kt_added_parameter) kt_added_parameters;

/* Appends the new cubin to `out`, and the kernels that it changed to `added`. Fails if any has
 * its parameters laid out in a way that is not known. */
bool kt_patch_add_parameters(const uint8_t *bytes, size_t size, struct kt_buffer *out,
                             kt_added_parameters *added, struct kt_error *error);
/* Copies the first `length` bytes of the symbol. Fails only without memory. */
bool kt_added_parameters_add(kt_added_parameters *added, const char *kernel, size_t length,
                             uint32_t ordinal);
void kt_added_parameters_free(kt_added_parameters *added);
