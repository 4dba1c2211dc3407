/*
 * Interns strings: it stores each distinct string once, under a 32-bit index. Index 0 is the empty
 * string. Each string is truncated to STRING_LIMIT bytes and made valid UTF-8, so every output
 * format can rely on both.
 */
#pragma once

#include "lib/base/buffer.h"
#include "lib/base/hash/index.h"

#define STRING_LIMIT 16384

struct string_table {
    struct buffer bytes;
    VECTOR(uint32_t) offsets;
    struct hash_index index;
};

void string_table_init(struct string_table *table);
void string_table_deinit(struct string_table *table);

/* NULL counts as the empty string. */
uint32_t string_table_intern(struct string_table *table, const char *text);

/* Frees the index and spare room. The strings stay readable, but none can be added. */
void string_table_freeze(struct string_table *table);

/* Valid until the next string is added. */
static inline const char *string_table_get(const struct string_table *table, uint32_t index)
{
    return table->bytes.items + table->offsets.items[index];
}
