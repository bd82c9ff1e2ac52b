/* Growable arrays. All zeroes is an empty array. Growing moves the items. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdlib.h>

#define KT_COUNT(fixed_array) (sizeof(fixed_array) / sizeof(*(fixed_array)))
#define KT_MIN(a, b) ((a) < (b) ? (a) : (b))
#define KT_MAX(a, b) ((a) > (b) ? (a) : (b))
/* For qsort: -1, 0 or 1. */
#define KT_COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

/* NOLINTNEXTLINE(bugprone-macro-parentheses): a type cannot be bracketed */
#define KT_ARRAY(type)                                                                             \
    struct {                                                                                       \
        type *items;                                                                               \
        size_t count, capacity;                                                                    \
    }

/* Returns the moved items. Without memory it returns them as they were, and leaves *capacity. */
void *kt_array_grow(void *items, size_t *capacity, size_t wanted, size_t item_size);

/* The macros evaluate `array` and `wanted` more than once. These three yield false when memory runs
 * out, and leave the array as it was. */

/* Makes room for `wanted` items in all. */
#define kt_array_reserve(array, wanted)                                                            \
    ((wanted) <= (array)->capacity ||                                                              \
     ((array)->items =                                                                             \
          kt_array_grow((array)->items, &(array)->capacity, wanted, sizeof *(array)->items),       \
      (array)->items && (wanted) <= (array)->capacity))

/* Appends an item. */
#define kt_array_push(array, ...)                                                                  \
    (kt_array_reserve(array, (array)->count + 1) &&                                                \
     ((array)->items[(array)->count] = (__VA_ARGS__), ++(array)->count))

/* Sets the count. Items that this adds are zero. */
#define kt_array_resize(array, wanted)                                                             \
    (kt_array_reserve(array, wanted) &&                                                            \
     kt_array_set_count((array)->items, &(array)->count, wanted, sizeof *(array)->items))

/* For kt_array_resize. Returns true. */
bool kt_array_set_count(void *items, size_t *count, size_t wanted, size_t item_size);

#define kt_array_sort(array, compare)                                                              \
    ((array)->count > 1 ? qsort((array)->items, (array)->count, sizeof *(array)->items, compare)   \
                        : (void)0)

/* Leaves an empty array. What the items own is the caller's to free first. */
#define kt_array_free(array)                                                                       \
    (free((array)->items), (array)->items = NULL, (array)->count = (array)->capacity = 0)

/* A loop in which `item` points to each item. The array must not grow within it. */
/* NOLINTBEGIN(bugprone-macro-parentheses): `item` is declared here */
#define kt_array_each(item, array)                                                                 \
    for (__typeof__(*(array)->items) *item = (array)->items;                                       \
         item && item < (array)->items + (array)->count; item++)
/* NOLINTEND(bugprone-macro-parentheses) */
