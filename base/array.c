#include "base/array.h"

#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    LARGE_ARRAY = 4 << 20
};

/* Faults of small pages would take a quarter of the time that a large launch needs to load. The
 * advice covers whole pages at both ends, so that the mapping stays in one piece for realloc. */
static void prefer_huge_pages(char *items, size_t size)
{
    size_t offset = (uintptr_t)items % (size_t)sysconf(_SC_PAGESIZE);
    madvise(items - offset, size + offset, MADV_HUGEPAGE);
}

void *kt_array_grow(void *items, size_t *capacity, size_t wanted, size_t item_size)
{
    size_t grown = KT_MAX(wanted, *capacity + *capacity / 2 + 8);
    void *moved = reallocarray(items, grown, item_size);
    if (!moved)
        return items;
    if (grown * item_size >= LARGE_ARRAY)
        prefer_huge_pages(moved, grown * item_size);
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
