/*
 * A code object's line table and strings. The input is read as each, and is also taken as a list of
 * lengths and changes of line, which each version's table must give back.
 */
#include "lib/runtime/lines.h"
#include "lib/runtime/python/code.h"
#include "lib/runtime/python/state.h"
#include "tests/fuzz/support/harness.h"

#define FIRST_LINE 100000
#define RANGE_LIMIT 32

static const unsigned minor_versions[] = {9, 10, 11};

struct range {
    uint8_t instructions;
    int8_t change;
};

static struct range take_range(struct cursor *input)
{
    struct range range = cursor_value(input, struct range);

    return (struct range){range.instructions % 8 + 1, (int8_t)MAXIMUM(range.change, -127)};
}

static void append_range(struct buffer *table, unsigned minor, struct range range)
{
    char size = (char)(2 * range.instructions);
    unsigned zigzag = (unsigned)abs(range.change) << 1 | (range.change < 0);
    char changes[] = {0, range.change, size, 0};
    char ranges[] = {size, range.change};
    char no_columns[] = {(char)(0xe8 | (range.instructions - 1)), (char)(0x40 | (zigzag & 0x3f)),
                         (char)(zigzag >> 6)};

    if (minor < 10)
        buffer_append_value(table, changes);
    else if (minor == 10)
        buffer_append_value(table, ranges);
    else
        buffer_append_value(table, no_columns);
}

static uint32_t find_line(unsigned minor, struct cursor table, int32_t first_line, int32_t position)
{
    CLEANUP(runtime_function_deinit) struct runtime_function function = {0};

    python_decode_lines(minor, table, first_line, &function);
    for (size_t i = 1; i < function.lines.count; i++)
        REQUIRE(function.lines.items[i - 1].position <= function.lines.items[i].position);
    return runtime_find_row(function.lines.items, function.lines.count, position).line;
}

/* The input is the start of the struct, and then the table. */
static void check_code(struct cursor input)
{
    CLEANUP(runtime_function_deinit) struct runtime_function function = {0};
    AUTO_BUFFER struct buffer bytes = {0};
    struct python_code code = {0};

    memcpy(&code, input.next, MINIMUM(input.left, sizeof(code)));
    buffer_append_value(&bytes, code);
    buffer_append(&bytes, input.next, input.left);
    python_decode_code(fuzz_bytes_of(&bytes), &function);
    REQUIRE(function.name.count <= 4 * PYTHON_STRING_LIMIT &&
            function.lines.count <= input.left + 2);
}

static void check_round_trip(struct cursor input, unsigned minor)
{
    AUTO_BUFFER struct buffer table = {0};
    int32_t line = FIRST_LINE;
    int32_t position = 0;

    for (size_t i = 0; i < RANGE_LIMIT && input.left > 0; i++) {
        struct range range = take_range(&input);

        append_range(&table, minor, range);
        line += range.change;
        position += 2 * range.instructions;
    }
    if (position > 0)
        REQUIRE(find_line(minor, fuzz_bytes_of(&table), FIRST_LINE, position - 2) ==
                (uint32_t)line);
}

static void check_string(struct cursor characters, unsigned width)
{
    AUTO_BUFFER struct buffer text = {0};
    size_t count = 0;

    python_decode_string(characters, width, &text);
    vector_for_each(&text, byte)
        count += (*byte & 0xc0) != 0x80;
    REQUIRE(strlen(buffer_text(&text)) == text.count);
    REQUIRE(count == (width == 1 || width == 2 || width == 4 ? characters.left / width : 0));
}

void fuzz_one(struct cursor input)
{
    int32_t first_line = cursor_value(&input, int32_t);
    int32_t position = cursor_value(&input, int32_t);

    check_code(input);
    check_string(input, (uint32_t)position % 8);
    for (size_t i = 0; i < ARRAY_SIZE(minor_versions); i++) {
        REQUIRE(find_line(minor_versions[i], input, first_line, position) <= INT32_MAX);
        check_round_trip(input, minor_versions[i]);
    }
}

void fuzz_make_seeds(void)
{
    static const char changes[] = "\1\0\0\0\12\0\0\0\2\1\4\x80\6\xff";
    static const char locations[] = "\1\0\0\0\14\0\0\0\x80\0\xd9\4\5\xe8\x42\1\xf0\3\0\1\1\xf9";

    fuzz_seed(changes, sizeof(changes) - 1);
    fuzz_seed(locations, sizeof(locations) - 1);
}
