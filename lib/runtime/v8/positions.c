#include "lib/runtime/v8/positions.h"

/* The code offset of a function's entry, which comes before its first bytecode. */
#define ENTRY_OFFSET (-1)

/* The first bytecodes are prefixes that widen operands: Wide and ExtraWide, then the debugger's. */
#define PREFIX_COUNT 4
#define OPERAND_SCALE_COUNT 3

struct v8_source_position v8_unpack_position(uint64_t packed)
{
    /* The low bit marks a position in V8's own source. Both fields are stored plus 1. */
    int32_t offset = packed & 1 ? 0 : (int32_t)(packed >> 1 & 0x3fffffff);

    return (struct v8_source_position){offset - 1, (uint32_t)(packed >> 31 & 0xffff)};
}

static uint64_t read_zigzag(struct cursor *table)
{
    uint64_t number = cursor_uleb(table);

    return number >> 1 ^ -(number & 1);
}

static uint64_t read_code_advance(struct cursor *table, bool has_flags)
{
    /* Without flags, the sign says whether the position is a statement's. That is the low bit. */
    return cursor_uleb(table) >> (has_flags ? 2 : 1);
}

void v8_decode_positions(struct cursor table, bool has_flags, struct v8_positions *positions)
{
    int64_t code_offset = ENTRY_OFFSET;
    uint64_t packed = 0;

    while (table.left > 0 && positions->count < V8_POSITION_LIMIT) {
        uint64_t advance = read_code_advance(&table, has_flags);

        packed += read_zigzag(&table);
        if (table.failed || advance >= (uint64_t)(INT32_MAX - code_offset))
            return;

        /* Of two at one offset, the later is for the instruction that is there. */
        if (advance == 0 && positions->count > 0)
            positions->count--;

        code_offset += (int64_t)advance;
        vector_push(positions,
                    (struct v8_position){(int32_t)code_offset, v8_unpack_position(packed)});
    }
}

/* With any prefix. It is 0 if there is no valid bytecode. */
static size_t measure_bytecode(struct cursor bytecode, struct cursor sizes)
{
    size_t count = sizes.left / OPERAND_SCALE_COUNT;
    size_t number = cursor_u8(&bytecode);
    size_t scale = 0;

    if (number < PREFIX_COUNT) {
        scale = 1 + number % 2;
        number = cursor_u8(&bytecode);
    }
    if (bytecode.failed || number >= count)
        return 0;
    return sizes.next[scale * count + number] + (size_t)(scale > 0);
}

void v8_map_to_baseline(const struct v8_positions *interpreted, struct cursor bytecode,
                        struct cursor sizes, struct cursor table, struct v8_positions *baseline)
{
    int64_t bytecode_offset = ENTRY_OFFSET;
    uint64_t code_offset = 0;
    size_t next = 0;

    while (table.left > 0 && next < interpreted->count) {
        size_t first = next;
        uint64_t code_size = cursor_uleb(&table);

        while (next < interpreted->count && interpreted->items[next].code_offset <= bytecode_offset)
            next++;
        if (next > first) {
            if (baseline->count > 0 &&
                baseline->items[baseline->count - 1].code_offset == (int32_t)code_offset)
                baseline->count--;
            vector_push(baseline, (struct v8_position){(int32_t)code_offset,
                                                       interpreted->items[next - 1].source});
        }

        size_t size = bytecode_offset == ENTRY_OFFSET
                          ? 1
                          : measure_bytecode(cursor_at(bytecode, (uint64_t)bytecode_offset), sizes);
        if (size == 0 || code_size >= INT32_MAX - code_offset)
            return;

        bytecode_offset += (int64_t)size;
        code_offset += code_size;
    }
}
