/* The free parts of the buffer. Blocks may be given back in any order. It touches no memory of the
 * buffer's, and has no lock. */
#pragma once

#include "base/array.h"

#include <stdint.h>

struct kt_extent {
    uint64_t address, size;
};

/* All zeroes has nothing free. */
struct kt_heap {
    KT_ARRAY(struct kt_extent) holes; /* by address; no two adjoin */
    uint64_t free_bytes;
};

/* Takes the lowest block of this size that starts at a multiple of `alignment`, a power of two. The
 * block does not start at 0. Returns its address, or 0 if there is none. */
uint64_t kt_heap_take(struct kt_heap *heap, uint64_t size, uint64_t alignment);
/* Without memory to note it, the block is lost. */
void kt_heap_give(struct kt_heap *heap, struct kt_extent block);
