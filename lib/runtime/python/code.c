#include "lib/runtime/python/code.h"

#include "lib/base/utf8.h"

/* Kinds of entry in the table of 3.11 and later. */
enum {
    LOCATION_SAME_LINE_LAST = 9,
    LOCATION_ONE_LINE = 10,
    LOCATION_NO_COLUMNS = 13,
    LOCATION_LONG = 14,
    LOCATION_NONE = 15,
};

#define NO_LINE_IN_3_10 (-128)

void python_decode_string(struct cursor characters, unsigned width, struct buffer *text)
{
    while ((width == 1 || width == 2 || width == 4) && characters.left >= width) {
        uint32_t character = 0;
        char bytes[UTF8_CHARACTER_LIMIT];

        cursor_read(&characters, &character, width);
        buffer_append(text, bytes, utf8_encode(character, bytes));
    }
}

/* 3.8 and 3.9: pairs of how far on a change comes, and the change. */
static int64_t find_in_changes(struct cursor table, int64_t line, int32_t position)
{
    for (int64_t offset = 0; table.left > 0;) {
        offset += cursor_u8(&table);
        if (offset > position)
            break;
        line += cursor_value(&table, int8_t);
    }
    return line;
}

/* 3.10: pairs of a range's length and its line, as a change. */
static int64_t find_in_ranges(struct cursor table, int64_t line, int32_t position)
{
    for (int64_t end = 0; table.left > 0;) {
        end += cursor_u8(&table);

        int8_t change = cursor_value(&table, int8_t);
        line += change == NO_LINE_IN_3_10 ? 0 : change;
        if (position < end)
            return change == NO_LINE_IN_3_10 ? 0 : line;
    }
    return 0;
}

/* Six bits a byte, lowest first, with the sign in the lowest of all. */
static int64_t read_signed(struct cursor *table)
{
    uint64_t value = 0;
    uint8_t byte = 0x40;

    for (unsigned shift = 0; (byte & 0x40) && shift < 36; shift += 6) {
        byte = cursor_u8(table);
        value |= (uint64_t)(byte & 0x3f) << shift;
    }
    return value & 1 ? -(int64_t)(value >> 1) : (int64_t)(value >> 1);
}

/* From 3.11: entries whose first byte has the top bit, a kind, and a count of instructions. */
static int64_t find_in_locations(struct cursor table, int64_t line, int32_t position)
{
    for (int64_t end = 0; table.left > 0;) {
        uint8_t first = cursor_u8(&table);
        unsigned kind = first >> 3 & 0xf;
        if (!(first & 0x80))
            continue;

        if (kind == LOCATION_NO_COLUMNS || kind == LOCATION_LONG)
            line += read_signed(&table);
        else if (kind > LOCATION_SAME_LINE_LAST && kind != LOCATION_NONE)
            line += kind - LOCATION_ONE_LINE;

        end += 2 * ((first & 7) + 1);
        if (position < end)
            return kind == LOCATION_NONE || table.failed ? 0 : line;
    }
    return 0;
}

uint32_t python_find_line(unsigned minor_version, struct cursor table, int32_t first_line,
                          int32_t position)
{
    int64_t line = first_line;

    /* A negative position is that of a frame that has not begun to run. */
    if (position >= 0 && minor_version < 10)
        line = find_in_changes(table, line, position);
    else if (position >= 0 && minor_version == 10)
        line = find_in_ranges(table, line, position);
    else if (position >= 0)
        line = find_in_locations(table, line, position);
    return line > 0 && line <= INT32_MAX ? (uint32_t)line : 0;
}
