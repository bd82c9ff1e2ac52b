/* A hash map from 64-bit keys to array indices. All zeroes is an empty map. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* "No index", wherever an index is optional. */
#define KT_NONE UINT32_MAX

struct kt_map {
    struct kt_map_slot *slots;
    size_t count, capacity;
};

/* Returns KT_NONE for a key that is absent. */
uint32_t kt_map_get(const struct kt_map *map, uint64_t key);
/* `index` must not be KT_NONE. Returns false when memory runs out. */
bool kt_map_set(struct kt_map *map, uint64_t key, uint32_t index);
void kt_map_free(struct kt_map *map);

/* Chain calls through `seed` to hash several fields. Not for keys that must never collide. */
uint64_t kt_hash(const void *bytes, size_t size, uint64_t seed);
uint64_t kt_hash_text(const char *text, uint64_t seed);
