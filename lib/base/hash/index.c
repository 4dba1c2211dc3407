#include "lib/base/hash/index.h"

#include <stdlib.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "lib/base/memory.h"

/* Up to this many slots, an index grows fourfold, because moving its slots is most of its cost. */
#define SMALL_CAPACITY 8192

uint32_t hash_bytes(const void *bytes, size_t size)
{
    return (uint32_t)XXH3_64bits(bytes, size);
}

static void place(struct hash_index *index, struct hash_slot slot)
{
    uint32_t mask = index->capacity - 1;
    uint32_t position = slot.hash & mask;

    while (index->slots[position].item != 0)
        position = (position + 1) & mask;
    index->slots[position] = slot;
}

static void grow(struct hash_index *index)
{
    struct hash_index old = *index;

    index->capacity = old.capacity ? old.capacity * (old.capacity < SMALL_CAPACITY ? 4 : 2) : 32;
    index->slots = NEW_ARRAY(struct hash_slot, index->capacity);
    for (uint32_t i = 0; i < old.capacity; i++) {
        if (old.slots[i].item != 0)
            place(index, old.slots[i]);
    }
    free(old.slots);
}

void hash_index_insert(struct hash_index *index, uint32_t hash, uint32_t item)
{
    if (index->count >= index->capacity / 2)
        grow(index);

    place(index, (struct hash_slot){hash, item});
    index->count++;
}

void hash_index_deinit(struct hash_index *index)
{
    free(index->slots);
    *index = (struct hash_index){0};
}
