#include "lib/runtime/python/code.h"

#include "lib/base/utf8.h"
#include "lib/runtime/python/state.h"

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

/* A later row for the same position wins. */
static void add_line(struct runtime_function *function, int64_t position, int64_t line)
{
    struct runtime_line row = {(int32_t)position,
                               line > 0 && line <= INT32_MAX ? (uint32_t)line : 0};
    size_t count = function->lines.count;

    if (count == 0 || function->lines.items[count - 1].line != row.line)
        vector_push(&function->lines, row);
}

/* 3.8 and 3.9: pairs of how far on a change comes, and the change. */
static void read_changes(struct cursor table, int64_t line, struct runtime_function *function)
{
    for (int64_t offset = 0; table.left > 0;) {
        offset += cursor_u8(&table);
        line += cursor_value(&table, int8_t);
        add_line(function, offset, line);
    }
}

/* 3.10: pairs of a range's length and its line, as a change. */
static void read_ranges(struct cursor table, int64_t line, struct runtime_function *function)
{
    int64_t offset = 0;

    while (table.left > 0) {
        uint8_t length = cursor_u8(&table);
        int8_t change = cursor_value(&table, int8_t);

        line += change == NO_LINE_IN_3_10 ? 0 : change;
        add_line(function, offset, change == NO_LINE_IN_3_10 ? 0 : line);
        offset += length;
    }
    add_line(function, offset, 0);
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
static void read_locations(struct cursor table, int64_t line, struct runtime_function *function)
{
    int64_t offset = 0;

    while (table.left > 0) {
        uint8_t first = cursor_u8(&table);
        unsigned kind = first >> 3 & 0xf;
        if (!(first & 0x80))
            continue;

        if (kind == LOCATION_NO_COLUMNS || kind == LOCATION_LONG)
            line += read_signed(&table);
        else if (kind > LOCATION_SAME_LINE_LAST && kind != LOCATION_NONE)
            line += kind - LOCATION_ONE_LINE;

        add_line(function, offset, kind == LOCATION_NONE || table.failed ? 0 : line);
        offset += 2 * ((first & 7) + 1);
    }
    add_line(function, offset, 0);
}

void python_decode_lines(unsigned minor_version, struct cursor table, int32_t first_line,
                         struct runtime_function *function)
{
    /* A negative position is that of a frame that has not begun to run. */
    add_line(function, INT32_MIN, first_line);

    if (minor_version < 10)
        read_changes(table, first_line, function);
    else if (minor_version == 10)
        read_ranges(table, first_line, function);
    else
        read_locations(table, first_line, function);
}

static void decode_part(const struct python_string *string, struct buffer *text)
{
    python_decode_string(
        cursor_over(string->characters, MINIMUM((size_t)string->size, sizeof(string->characters))),
        string->width, text);
}

void python_decode_code(struct cursor bytes, struct runtime_function *function)
{
    struct python_code code = cursor_value(&bytes, struct python_code);
    struct cursor table = cursor_split(&bytes, code.line_table_size);

    decode_part(&code.name, &function->name);
    decode_part(&code.file, &function->file);
    function->first_line = (uint32_t)MAXIMUM(code.first_line, 0);
    if (code.has_line_table && !bytes.failed && table.left <= PYTHON_LINE_TABLE_LIMIT)
        python_decode_lines(code.minor_version, table, code.first_line, function);

    /* From 3.13, a specialized constructor call has a frame like this under the real __init__. */
    function->is_hidden = strcmp(buffer_text(&function->name), "__init__") == 0 &&
                          strcmp(buffer_text(&function->file), "__init__") == 0;
}
