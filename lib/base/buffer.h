/* A growable byte array, for messages and output. A zeroed buffer is empty. */
#pragma once

#include <stdint.h>

#include "lib/base/vector.h"

struct buffer {
    VECTOR_FIELDS(char);
};

#define AUTO_BUFFER AUTO_VECTOR

/* Appends the bytes of a value, which cursor_read takes back out. */
#define buffer_append_value(buffer, value) buffer_append(buffer, &(value), sizeof(value))

void buffer_append(struct buffer *buffer, const void *bytes, size_t size);
void buffer_append_text(struct buffer *buffer, const char *text);

#define ULEB_SIZE_LIMIT 10

/* As LEB128, which is protobuf's varint, for cursor_uleb. */
static inline void buffer_append_uleb(struct buffer *buffer, uint64_t number)
{
    vector_reserve(buffer, ULEB_SIZE_LIMIT);

    char *next = buffer->items + buffer->count;
    for (; number >= 0x80; number >>= 7)
        *next++ = (char)(number | 0x80);
    *next++ = (char)number;
    buffer->count = (size_t)(next - buffer->items);
}

/* Appends text and its terminator, for cursor_string. NULL is written as the empty string. */
void buffer_append_string(struct buffer *buffer, const char *text);

/* Appends text that is safe to show on a terminal and stays on one line. */
void buffer_append_printable(struct buffer *buffer, const char *text);

PRINTF_LIKE(2) void buffer_format(struct buffer *buffer, const char *format, ...);

/* The contents as a string. The terminator is not counted, and the next append overwrites it. */
char *buffer_text(struct buffer *buffer);
