#include "lib/base/hash/table.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#define ALWAYS_INLINE inline __attribute__((always_inline))

void table_init_untyped(struct table *table, size_t item_size, size_t key_size)
{
    *table = (struct table){
        .items = memory_zeroed(1, item_size),
        .count = 1,
        .capacity = 1,
        .item_size = item_size,
        .key_size = key_size,
    };
}

static ALWAYS_INLINE uint32_t find_sized(const struct table *table, const void *item,
                                         size_t key_size, uint32_t *hash)
{
    uint32_t probe = 0;
    uint32_t index;

    *hash = (uint32_t)XXH3_64bits(item, key_size);
    while ((index = hash_index_next(&table->index, *hash, &probe))) {
        if (memcmp(table->items + index * table->item_size, item, key_size) == 0)
            break;
    }
    return index;
}

/* With a constant size, hashing and comparing need no calls. Profiles have keys of these sizes. */
static uint32_t find(const struct table *table, const void *item, uint32_t *hash)
{
    switch (table->key_size) {
    case 8:
        return find_sized(table, item, 8, hash);
    case 16:
        return find_sized(table, item, 16, hash);
    case 24:
        return find_sized(table, item, 24, hash);
    default:
        return find_sized(table, item, table->key_size, hash);
    }
}

uint32_t table_find_untyped(const struct table *table, const void *item)
{
    return find(table, item, &(uint32_t){0});
}

uint32_t table_append_untyped(struct table *table, const void *item)
{
    table->items = vector_grow(table->items, &table->capacity, table->count + 1, table->item_size);
    memcpy(table->items + table->count * table->item_size, item, table->item_size);
    return (uint32_t)table->count++;
}

uint32_t table_intern_untyped(struct table *table, const void *item)
{
    uint32_t hash;
    uint32_t index = find(table, item, &hash);

    if (index)
        return index;

    index = table_append_untyped(table, item);
    hash_index_insert(&table->index, hash, index);
    return index;
}

void table_freeze(struct table *table)
{
    hash_index_deinit(&table->index);
    table->items = memory_resize(table->items, table->count, table->item_size);
    table->capacity = table->count;
}

void table_deinit(void *table)
{
    struct table *untyped = table;

    hash_index_deinit(&untyped->index);
    free(untyped->items);
    *untyped = (struct table){0};
}
