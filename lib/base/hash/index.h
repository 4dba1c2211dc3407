/*
 * A hash index over an array that the caller owns. It stores only (hash, item number) pairs, never
 * removes any, and leaves it to the caller to compare items. Item 0 cannot be stored. A zeroed
 * index is empty.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct hash_slot {
    uint32_t hash;
    uint32_t item;
};

struct hash_index {
    struct hash_slot *slots;
    uint32_t capacity;
    uint32_t count;
};

uint32_t hash_bytes(const void *bytes, size_t size);

void hash_index_insert(struct hash_index *index, uint32_t hash, uint32_t item);
void hash_index_deinit(struct hash_index *index);

/* The next item with this hash, or 0. `*probe` starts at 0. */
static inline uint32_t hash_index_next(const struct hash_index *index, uint32_t hash,
                                       uint32_t *probe)
{
    while (index->slots) {
        const struct hash_slot *slot = &index->slots[(hash + (*probe)++) & (index->capacity - 1)];

        if (slot->item == 0 || slot->hash == hash)
            return slot->item;
    }
    return 0;
}
