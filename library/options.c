#include "library/options.h"

#include "base/array.h"

#include <string.h>

enum {
    LARGEST_STRUCT = 4096
};

bool kt_options_copy(void *options, size_t size, const void *given, struct kt_error *error)
{
    memset(options, 0, size);
    if (!given)
        return true;
    size_t given_size = *(const size_t *)given;
    if (given_size < sizeof(size_t) || given_size > LARGEST_STRUCT)
        return kt_fail(error, "the options' size is %zu; set it to the sizeof of the struct",
                       given_size);
    for (size_t i = size; i < given_size; i++)
        if (((const char *)given)[i])
            return kt_fail(error, "the options set fields that this libktrace is too old to know");
    memcpy(options, given, KT_MIN(size, given_size));
    return true;
}
