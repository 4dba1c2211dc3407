/*
 * Reads protobuf in place. protobuf-c would allocate memory for every message. For a large profile
 * that takes longer than all the other work, and it lets two bytes of input claim a hundred bytes
 * of memory.
 */
#pragma once

#include "lib/base/cursor.h"
#include "lib/base/vector.h"

enum protobuf_wire {
    PROTOBUF_VARINT = 0,
    PROTOBUF_FIXED_64 = 1,
    PROTOBUF_BYTES = 2,
    PROTOBUF_FIXED_32 = 5,
};

struct protobuf_field {
    uint64_t number;
    enum protobuf_wire wire;
    /* A varint's value, or 0. */
    uint64_t value;
    /* What any other field holds. For a varint, this has failed. */
    struct cursor bytes;
};

struct protobuf_numbers {
    VECTOR_FIELDS(uint64_t);
};

/* Returns false at the end, and on failure, which the cursor then shows. */
static inline bool protobuf_next(struct cursor *message, struct protobuf_field *field)
{
    if (message->left == 0)
        return false;

    uint64_t key = cursor_uleb(message);
    *field = (struct protobuf_field){.number = key >> 3, .wire = key & 7, .bytes.failed = true};

    if (field->wire == PROTOBUF_VARINT)
        field->value = cursor_uleb(message);
    else if (field->wire == PROTOBUF_BYTES)
        field->bytes = cursor_split(message, cursor_uleb(message));
    else if (field->wire == PROTOBUF_FIXED_64 || field->wire == PROTOBUF_FIXED_32)
        field->bytes = cursor_split(message, field->wire == PROTOBUF_FIXED_64 ? 8 : 4);
    else
        cursor_fail(message);

    if (field->number == 0)
        cursor_fail(message);
    return !message->failed;
}

/* Fills `values`, by field number, from a message of plain numbers. */
static inline bool protobuf_read_values(struct cursor message, uint64_t *values, size_t count)
{
    struct protobuf_field field;

    memset(values, 0, count * sizeof(*values));
    while (protobuf_next(&message, &field)) {
        if (field.number < count)
            values[field.number] = field.value;
    }
    return !message.failed;
}

/* Appends a repeated number, packed or not. It stops once there are more than `limit`. */
static inline bool protobuf_read_repeated(struct protobuf_field field, size_t limit,
                                          struct protobuf_numbers *numbers)
{
    vector_reserve(numbers, MINIMUM(field.bytes.left, limit) + 1);
    if (field.wire == PROTOBUF_VARINT) {
        numbers->items[numbers->count++] = field.value;
        return numbers->count <= limit;
    }

    while (field.bytes.left > 0 && numbers->count <= limit)
        numbers->items[numbers->count++] = cursor_uleb(&field.bytes);
    return !field.bytes.failed && numbers->count <= limit;
}
