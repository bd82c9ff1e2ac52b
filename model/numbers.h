/* Lists of numbers as users type them: "3", "0,4-7", "10-" or, for every 16th, "0-:16". */
#pragma once

#include "base/array.h"
#include "base/error.h"

#include <stdint.h>

/* first, first + step, and so on, up to and including last. */
struct kt_stride {
    uint32_t first, last, step;
};

/* An empty list holds every number. Free it with kt_array_free. */
typedef KT_ARRAY(struct kt_stride) kt_numbers;

/* Appends; a NULL text adds nothing. `option` is for the message. */
bool kt_numbers_parse(kt_numbers *list, const char *option, const char *text,
                      struct kt_error *error);
/* Whether the number is in the list. */
bool kt_numbers_hold(const kt_numbers *list, size_t number);
