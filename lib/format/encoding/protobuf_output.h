/*
 * Appends protobuf fields to a buffer. protobuf-c takes several times as long, because it consults
 * a descriptor for each field of each message.
 */
#pragma once

#include "lib/base/buffer.h"
#include "lib/format/encoding/protobuf.h"

static inline void protobuf_put_number(struct buffer *bytes, uint64_t field, uint64_t value)
{
    if (value == 0)
        return;

    buffer_append_uleb(bytes, field << 3 | PROTOBUF_VARINT);
    buffer_append_uleb(bytes, value);
}

/* Leaves one byte for the length, which is mostly enough. Returns where the contents begin. */
static inline size_t protobuf_open_field(struct buffer *bytes, uint64_t field)
{
    buffer_append_uleb(bytes, field << 3 | PROTOBUF_BYTES);
    buffer_append_uleb(bytes, 0);
    return bytes->count;
}

static inline void protobuf_close_field(struct buffer *bytes, size_t begin)
{
    size_t length = bytes->count - begin;
    char prefix[ULEB_SIZE_LIMIT];
    size_t size = 0;

    for (; length >= 0x80; length >>= 7)
        prefix[size++] = (char)(length | 0x80);

    bytes->items[begin - 1] = (char)length;
    if (size > 0)
        vector_splice(bytes, begin - 1, 0, prefix, size);
}
