/* Helpers for single UTF-8 characters. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define UTF8_CHARACTER_LIMIT 4

static inline bool utf8_is_continuation(uint8_t byte)
{
    return (byte & 0xc0) == 0x80;
}

/* Returns how many bytes it took. A zero, or what is no character, becomes '?'. */
static inline size_t utf8_encode(uint32_t character, char *bytes)
{
    static const uint8_t leads[] = {0, 0xc0, 0xe0, 0xf0};

    if (character == 0 || character > 0x10ffff)
        character = '?';

    size_t following = (character >= 0x80) + (character >= 0x800) + (character >= 0x10000);
    bytes[0] = (char)(leads[following] | character >> 6 * following);
    for (size_t i = 1; i <= following; i++)
        bytes[i] = (char)(0x80 | (character >> 6 * (following - i) & 0x3f));
    return following + 1;
}
