/* Open addressing with linear probing. The capacity is a power of two, and at most half is used. */
#include "base/map.h"

#include <stdlib.h>
#include <string.h>

struct kt_map_slot {
    uint64_t key;
    uint32_t index_plus_one; /* so that zeroed memory is empty */
};

/* The slot that has the key, or else the empty one where it belongs. */
static struct kt_map_slot *find_slot(const struct kt_map *map, uint64_t key)
{
    size_t at = (size_t)((key ^ key >> 29) * 0x9e3779b97f4a7c15U >> 32);
    for (;; at++) {
        struct kt_map_slot *slot = &map->slots[at & (map->capacity - 1)];
        if (!slot->index_plus_one || slot->key == key)
            return slot;
    }
}

uint32_t kt_map_get(const struct kt_map *map, uint64_t key)
{
    if (!map->count)
        return KT_NONE;
    /* For an empty slot this wraps round to KT_NONE. */
    return find_slot(map, key)->index_plus_one - 1;
}

static bool grow(struct kt_map *map)
{
    struct kt_map grown = {.count = map->count, .capacity = map->capacity ? map->capacity * 2 : 16};
    grown.slots = calloc(grown.capacity, sizeof *grown.slots);
    if (!grown.slots)
        return false;
    for (size_t i = 0; i < map->capacity; i++)
        if (map->slots[i].index_plus_one)
            *find_slot(&grown, map->slots[i].key) = map->slots[i];
    free(map->slots);
    *map = grown;
    return true;
}

bool kt_map_set(struct kt_map *map, uint64_t key, uint32_t index)
{
    if (map->count * 2 >= map->capacity && !grow(map))
        return false;
    struct kt_map_slot *slot = find_slot(map, key);
    if (!slot->index_plus_one)
        map->count++;
    *slot = (struct kt_map_slot){key, index + 1};
    return true;
}

void kt_map_free(struct kt_map *map)
{
    free(map->slots);
    *map = (struct kt_map){0};
}

uint64_t kt_hash(const void *bytes, size_t size, uint64_t seed)
{
    uint64_t hash = seed ^ 0xcbf29ce484222325U; /* FNV-1a */
    for (size_t i = 0; i < size; i++)
        hash = (hash ^ ((const uint8_t *)bytes)[i]) * 0x100000001b3U;
    return hash;
}

uint64_t kt_hash_text(const char *text, uint64_t seed)
{
    return kt_hash(text, strlen(text) + 1, seed);
}
