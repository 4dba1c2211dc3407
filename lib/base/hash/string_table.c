#include "lib/base/hash/string_table.h"

#include "lib/base/text.h"

void string_table_init(struct string_table *table)
{
    *table = (struct string_table){0};
    vector_push(&table->bytes, '\0');
    vector_push(&table->offsets, 0);
}

void string_table_deinit(struct string_table *table)
{
    vector_deinit(&table->bytes);
    vector_deinit(&table->offsets);
    hash_index_deinit(&table->index);
}

static uint32_t find(const struct string_table *table, const char *text, uint32_t hash)
{
    uint32_t probe = 0;
    uint32_t index;

    while ((index = hash_index_next(&table->index, hash, &probe))) {
        if (strcmp(string_table_get(table, index), text) == 0)
            break;
    }
    return index;
}

static bool is_ascii(const char *text, size_t length)
{
    uint64_t bits = 0;
    size_t done = 0;

    for (uint64_t word; done + sizeof(word) <= length; done += sizeof(word)) {
        memcpy(&word, text + done, sizeof(word));
        bits |= word;
    }
    for (; done < length; done++)
        bits |= (uint8_t)text[done];
    return !(bits & 0x8080808080808080);
}

uint32_t string_table_intern(struct string_table *table, const char *text)
{
    if (!text || !*text)
        return 0;

    /* Most strings are here already, and one that is here needs no cleaning. */
    size_t length = strnlen(text, STRING_LIMIT);
    uint32_t hash = hash_bytes(text, length);
    uint32_t index = find(table, text, hash);
    if (index)
        return index;

    char clean[STRING_LIMIT + 1];
    memcpy(clean, text, length);
    clean[length] = '\0';
    if (text[length] || !is_ascii(clean, length)) {
        text_make_utf8(clean);
        hash = hash_bytes(clean, length);
        index = find(table, clean, hash);
    }
    if (index)
        return index;

    index = (uint32_t)table->offsets.count;
    vector_push(&table->offsets, (uint32_t)table->bytes.count);
    buffer_append(&table->bytes, clean, length + 1);
    hash_index_insert(&table->index, hash, index);
    return index;
}

void string_table_freeze(struct string_table *table)
{
    hash_index_deinit(&table->index);
    table->bytes.items = memory_resize(table->bytes.items, table->bytes.count, 1);
    table->bytes.capacity = table->bytes.count;
}
