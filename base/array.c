#include "base/array.h"

#include <string.h>

void *kt_array_grow(void *items, size_t *capacity, size_t wanted, size_t item_size)
{
    size_t grown = KT_MAX(wanted, *capacity + *capacity / 2 + 8);
    void *moved = reallocarray(items, grown, item_size);
    if (!moved)
        return items;
    *capacity = grown;
    return moved;
}

bool kt_array_set_count(void *items, size_t *count, size_t wanted, size_t item_size)
{
    if (wanted > *count)
        memset((char *)items + *count * item_size, 0, (wanted - *count) * item_size);
    *count = wanted;
    return true;
}
