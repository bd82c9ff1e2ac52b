#include "capture/agent/warps/heap.h"

#include <string.h>

static bool insert_hole(struct kt_heap *heap, size_t index, struct kt_extent hole)
{
    if (!kt_array_push(&heap->holes, hole))
        return false;
    struct kt_extent *at = &heap->holes.items[index];
    memmove(at + 1, at, (heap->holes.count - 1 - index) * sizeof *at);
    *at = hole;
    return true;
}

static void remove_hole(struct kt_heap *heap, size_t index)
{
    struct kt_extent *at = &heap->holes.items[index];
    heap->holes.count--;
    memmove(at, at + 1, (heap->holes.count - index) * sizeof *at);
}

uint64_t kt_heap_take(struct kt_heap *heap, uint64_t size, uint64_t alignment)
{
    for (size_t i = 0; i < heap->holes.count; i++) {
        struct kt_extent hole = heap->holes.items[i];
        uint64_t gap = -hole.address & (alignment - 1);
        if (gap > hole.size || size > hole.size - gap)
            continue;
        struct kt_extent rest = {hole.address + gap + size, hole.size - gap - size};
        if (rest.size && !insert_hole(heap, i + 1, rest))
            return 0;
        if (gap)
            heap->holes.items[i].size = gap;
        else
            remove_hole(heap, i);
        heap->free_bytes -= size;
        return hole.address + gap;
    }
    return 0;
}

/* Joins a hole with the next, if they adjoin. */
static void join(struct kt_heap *heap, size_t index)
{
    struct kt_extent *hole = &heap->holes.items[index];
    if (index + 1 == heap->holes.count || hole->address + hole->size != hole[1].address)
        return;
    hole->size += hole[1].size;
    remove_hole(heap, index + 1);
}

void kt_heap_give(struct kt_heap *heap, struct kt_extent block)
{
    size_t index = 0;
    while (index < heap->holes.count && heap->holes.items[index].address < block.address)
        index++;
    if (!insert_hole(heap, index, block))
        return;
    heap->free_bytes += block.size;
    join(heap, index);
    if (index)
        join(heap, index - 1);
}
