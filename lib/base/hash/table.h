/*
 * Interns items in a typed array: it stores each distinct key once, under a 32-bit index. The key
 * is the first bytes of the item, and must have no padding. Index 0 is a zeroed item that means
 * "none". Items are never removed; the whole table is freed at once.
 */
#pragma once

#include "lib/base/hash/index.h"
#include "lib/base/vector.h"

struct table {
    char *items;
    size_t count;
    size_t capacity;
    size_t item_size;
    size_t key_size;
    struct hash_index index;
};

#define TABLE(type) \
    union { \
        struct table untyped; \
        struct { \
            __typeof__(type) *items; \
            size_t count; \
        }; \
    }

/* For a local table. */
#define AUTO_TABLE CLEANUP(table_deinit)

#define table_init(table) table_init_keyed(table, vector_item_size(table))
#define table_init_keyed(table, key_size) \
    table_init_untyped(&(table)->untyped, vector_item_size(table), key_size)

/* Returns the index of the item with the same key, adding a copy of this one if there is none. */
#define table_intern(table, item) \
    table_intern_untyped(&(table)->untyped, 1 ? (item) : (table)->items)

/* Adds an item that table_intern and table_find will not see, and returns its index. */
#define table_append(table, item) \
    table_append_untyped(&(table)->untyped, 1 ? (item) : (table)->items)

/* Like table_intern, but returns 0 rather than add. */
#define table_find(table, item) table_find_untyped(&(table)->untyped, 1 ? (item) : (table)->items)

void table_init_untyped(struct table *table, size_t item_size, size_t key_size);
uint32_t table_intern_untyped(struct table *table, const void *item);
uint32_t table_append_untyped(struct table *table, const void *item);
uint32_t table_find_untyped(const struct table *table, const void *item);

/* Frees the index and spare room. The items stay readable, but can no longer be found or added. */
void table_freeze(struct table *table);

/* Takes a pointer to any TABLE. */
void table_deinit(void *table);
