/*
 * The sampled blocks that have not been freed, by address. Only a thread that is inside the gate
 * (gate.h) changes them, but any thread may look one up. Each change is published by one store, so
 * that the table is whole in a child that was forked at any moment.
 */
#pragma once

#include <stdbool.h>

#include "lib/heap/layout.h"

#define BLOCKS_FILTER_SIZE (1U << 17)

/* What a sampled block or mapping adds to the site with this key. */
struct holding {
    uint64_t key;
    struct heap_amount amount;
};

typedef void holding_visitor(void *context, const struct holding *holding);

/* How many of the blocks have each place. A count that has reached its limit stays there. */
extern uint8_t blocks_filter[BLOCKS_FILTER_SIZE] __attribute__((visibility("hidden")));

/* Neighbouring blocks have neighbouring places, so that few lines of the filter are in use. */
static inline uint8_t *blocks_filter_place(const void *block)
{
    uint64_t address = (uintptr_t)block;

    return &blocks_filter[((address >> 6) + (address >> 23)) % BLOCKS_FILTER_SIZE];
}

/* False for nearly every block that is not in the table, and never for one that is. */
static inline bool blocks_may_have(const void *block)
{
    return __builtin_expect(__atomic_load_n(blocks_filter_place(block), __ATOMIC_RELAXED), false);
}

/* NULL if it is not in the table. Valid until the block is removed. */
struct holding *blocks_find(const void *block);

/* Returns false if there is no room. */
bool blocks_add(const void *block, struct holding holding);

/* Returns false if it is not in the table. */
bool blocks_remove(const void *block, struct holding *holding);

void blocks_visit(holding_visitor *visit, void *context);
