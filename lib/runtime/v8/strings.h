/* Reads V8's strings, in any of their representations, from a process. */
#pragma once

#include "lib/runtime/remote.h"

/* A run of characters that lie side by side in the process. */
struct v8_string_part {
    uint64_t address;
    uint32_t length;
    /* Of a character: 1 for Latin-1, or 2 for UTF-16. */
    uint32_t width;
};

struct v8_string_parts {
    VECTOR_FIELDS(struct v8_string_part);
};

/* In characters. It is 0 for anything but a string. */
uint32_t v8_string_length(struct remote *remote, uint64_t string);

/* Finds the first `limit` characters. Returns false if they cannot all be found. */
bool v8_string_find_parts(struct remote *remote, uint64_t string, uint32_t limit,
                          struct v8_string_parts *parts);

/*
 * Appends the first `limit` characters as UTF-8. Any other value adds nothing. Returns false if the
 * value cannot be read.
 */
bool v8_string_append(struct remote *remote, uint64_t string, uint32_t limit, struct buffer *text);

static inline uint32_t v8_string_unit(const void *characters, uint32_t width, size_t index)
{
    const uint8_t *bytes = (const uint8_t *)characters + index * width;

    return width == 1 ? bytes[0] : bytes[0] | (uint32_t)bytes[1] << 8;
}
