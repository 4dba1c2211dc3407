/*
 * The one bounds-checked reader for every binary format. A read past the end yields zeros and
 * sets `failed`, which stays set, so a parser may check once after a run of reads. Numbers are
 * little-endian. The cursor borrows its bytes.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

struct cursor {
    const uint8_t *next;
    size_t left;
    bool failed;
};

static inline struct cursor cursor_over(const void *bytes, size_t size)
{
    return (struct cursor){.next = bytes, .left = size};
}

static inline void cursor_fail(struct cursor *cursor)
{
    cursor->left = 0;
    cursor->failed = true;
}

/* Steps over `size` bytes and returns where they start, or NULL. */
static inline const void *cursor_take(struct cursor *cursor, uint64_t size)
{
    const uint8_t *start = cursor->next;

    if (cursor->failed || size > cursor->left) {
        cursor_fail(cursor);
        return NULL;
    }

    if (size > 0)
        cursor->next += size;
    cursor->left -= size;
    return start;
}

static inline const void *cursor_take_array(struct cursor *cursor, uint64_t count, size_t item_size)
{
    uint64_t size;

    return cursor_take(cursor, __builtin_mul_overflow(count, item_size, &size) ? UINT64_MAX : size);
}

/* Steps over `size` bytes and returns a cursor for just those. */
static inline struct cursor cursor_split(struct cursor *cursor, uint64_t size)
{
    const void *start = cursor_take(cursor, size);

    return cursor->failed ? *cursor : cursor_over(start, size);
}

/* A cursor that starts `offset` bytes into another, which does not move. */
static inline struct cursor cursor_at(struct cursor cursor, uint64_t offset)
{
    cursor_take(&cursor, offset);
    return cursor;
}

static inline bool cursor_read(struct cursor *cursor, void *destination, size_t size)
{
    const void *source = cursor_take(cursor, size);

    if (source)
        memcpy(destination, source, size);
    else if (size > 0)
        memset(destination, 0, size);
    return !cursor->failed;
}

#define cursor_value(cursor, type) \
    ({ \
        type read_value; \
        cursor_read(cursor, &read_value, sizeof(type)); \
        read_value; \
    })

#define cursor_u8(cursor) cursor_value(cursor, uint8_t)
#define cursor_u16(cursor) cursor_value(cursor, uint16_t)
#define cursor_u32(cursor) cursor_value(cursor, uint32_t)
#define cursor_u64(cursor) cursor_value(cursor, uint64_t)

static inline uint64_t cursor_leb128(struct cursor *cursor, bool is_signed)
{
    uint64_t value = 0;

    for (unsigned shift = 0; shift < 70; shift += 7) {
        uint8_t byte = cursor_u8(cursor);

        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte & 0x80)
            continue;
        if (is_signed && (byte & 0x40) && shift < 57)
            value |= UINT64_MAX << (shift + 7);
        return value;
    }

    cursor_fail(cursor);
    return 0;
}

static inline uint64_t cursor_uleb(struct cursor *cursor)
{
    return cursor_leb128(cursor, false);
}

static inline int64_t cursor_sleb(struct cursor *cursor)
{
    return (int64_t)cursor_leb128(cursor, true);
}

/* A terminated string, in place. The empty string on failure. */
static inline const char *cursor_string(struct cursor *cursor)
{
    size_t length = cursor->next ? strnlen((const char *)cursor->next, cursor->left) : 0;
    const char *text = cursor_take(cursor, length + 1);

    return text ? text : "";
}
