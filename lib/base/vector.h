/*
 * Typed growable arrays. A zeroed vector is empty. Growing one moves its items, so pointers into
 * it do not survive a push.
 */
#pragma once

#include <stddef.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/cleanup.h"
#include "lib/base/memory.h"

#define VECTOR_FIELDS(type) \
    __typeof__(type) *items; \
    size_t count; \
    size_t capacity

#define VECTOR(type) \
    struct { \
        VECTOR_FIELDS(type); \
    }

/* For a local vector: `items` is its first member, so freeing that pointer frees the vector. */
#define AUTO_VECTOR AUTO_FREE

#define vector_item_size(vector) sizeof(__typeof__(*(vector)->items))

/* Makes room for `extra` more items. */
#define vector_reserve(vector, extra) \
    ((vector)->items = vector_grow((vector)->items, &(vector)->capacity, \
                                   (vector)->count + (extra), vector_item_size(vector)))

#define vector_push(vector, ...) \
    do { \
        __typeof__(*(vector)->items) pushed_item = __VA_ARGS__; \
        vector_reserve(vector, 1); \
        (vector)->items[(vector)->count++] = pushed_item; \
    } while (0)

#define vector_append(vector, source, length) \
    vector_splice(vector, (vector)->count, 0, source, length)

#define vector_remove(vector, index, length) vector_splice(vector, index, length, NULL, 0)

/* Replaces `removed` items at `index` with `added` items from `source`. */
#define vector_splice(vector, index, removed, source, added) \
    do { \
        const __typeof__(*(vector)->items) *spliced_items = (source); \
        vector_reserve(vector, added); \
        vector_move((vector)->items, &(vector)->count, vector_item_size(vector), index, removed, \
                    spliced_items, added); \
    } while (0)

#define vector_sort(vector, compare) \
    do { \
        if ((vector)->count > 1) \
            qsort((vector)->items, (vector)->count, vector_item_size(vector), compare); \
    } while (0)

/*
 * The number of leading items for which `condition` holds, where it holds for a prefix. The
 * condition sees each probed item through the pointer named `item`.
 */
#define vector_partition_point(vector, item, condition) \
    ({ \
        size_t search_low = 0; \
        size_t search_high = (vector)->count; \
        while (search_low < search_high) { \
            size_t search_middle = search_low + (search_high - search_low) / 2; \
            __auto_type(item) = &(vector)->items[search_middle]; \
            if (condition) \
                search_low = search_middle + 1; \
            else \
                search_high = search_middle; \
        } \
        search_low; \
    })

#define vector_for_each(vector, item) \
    for (__auto_type(item) = (vector)->items; \
         (item) && (item) < (vector)->items + (vector)->count; (item)++)

#define vector_deinit(vector) \
    do { \
        free((vector)->items); \
        memset(vector, 0, sizeof(*(vector))); \
    } while (0)

static inline void *vector_grow(void *items, size_t *capacity, size_t needed, size_t item_size)
{
    if (items && needed <= *capacity)
        return items;

    *capacity = MAXIMUM(needed, *capacity * 2 + 4);
    return memory_resize(items, *capacity, item_size);
}

static inline void vector_move(void *items, size_t *count, size_t item_size, size_t index,
                               size_t removed, const void *source, size_t added)
{
    char *place = (char *)items + index * item_size;

    if (index + removed < *count)
        memmove(place + added * item_size, place + removed * item_size,
                (*count - index - removed) * item_size);
    if (added > 0)
        memcpy(place, source, added * item_size);
    *count += added - removed;
}
