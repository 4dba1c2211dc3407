#include "lib/runtime/v8/deopt.h"

/* By opcode, as in V8's translation-opcode.h. */
static const char operand_counts[] = "643321343331003311101111111111111111101111121";

enum opcode {
    /* The first two begin an interpreted frame, and the next two a builtin's JavaScript frame. */
    INTERPRETED_FRAME_END = 2,
    JAVASCRIPT_FRAME_END = 4,
    /* It stands for some operations of an earlier translation. Higher bytes include their number.
     */
    MATCH_PREVIOUS = sizeof(operand_counts) - 2,
    OPCODE_COUNT,
};

#define OPERAND_LIMIT 6

struct operation {
    uint8_t opcode;
    uint64_t operands[OPERAND_LIMIT];
};

static uint32_t read_sized(struct cursor *table, uint32_t size)
{
    uint64_t value = 0;

    cursor_read(table, &value, size);
    return (uint32_t)value;
}

void v8_decode_safepoints(struct cursor table, struct v8_deopt_points *points)
{
    cursor_u32(&table);
    uint32_t count = cursor_u32(&table);
    uint32_t format = cursor_u32(&table);
    cursor_u32(&table);

    bool has_entries = format & 1;
    uint32_t registers_size = format >> 1 & 7;
    uint32_t offset_size = format >> 4 & 7;
    uint32_t entry_size = format >> 7 & 7;

    for (uint32_t i = 0; has_entries && i < count && points->count < V8_DEOPT_POINT_LIMIT; i++) {
        /* The entry and the exit are stored plus 1. */
        uint32_t end = read_sized(&table, offset_size);
        uint32_t entry = read_sized(&table, entry_size);
        uint32_t exit = read_sized(&table, offset_size);

        if (!cursor_take(&table, 1 + registers_size))
            return;
        if (entry > 0) {
            vector_push(points, (struct v8_deopt_point){end, entry - 1});
            vector_push(points, (struct v8_deopt_point){exit - 1, entry - 1});
        }
    }
}

static struct operation read_operation(struct cursor *bytes)
{
    struct operation operation = {cursor_u8(bytes)};

    if (operation.opcode >= OPCODE_COUNT)
        return (struct operation){MATCH_PREVIOUS, {operation.opcode - (uint64_t)OPCODE_COUNT}};

    for (int i = 0; i < operand_counts[operation.opcode] - '0'; i++)
        operation.operands[i] = cursor_uleb(bytes);
    return operation;
}

/* The low bit is the sign. */
static int32_t to_signed(uint64_t operand)
{
    int32_t size = (int32_t)(operand >> 1 & INT32_MAX);

    return operand & 1 ? -size : size;
}

size_t v8_decode_translation(struct cursor translations, uint64_t offset, size_t *budget,
                             struct v8_deopt_frame frames[V8_DEOPT_FRAME_LIMIT])
{
    /* The first operation says how far back the earlier translation is, and counts the frames. */
    struct cursor own = cursor_at(translations, offset);
    struct operation begin = read_operation(&own);
    struct cursor earlier = cursor_at(translations, offset - begin.operands[0]);
    int32_t frames_left = to_signed(begin.operands[2]);
    uint64_t matches_left = 0;
    size_t count = 0;

    read_operation(&earlier);
    for (; frames_left > 0 && *budget > 0 && count < V8_DEOPT_FRAME_LIMIT; --*budget) {
        struct operation matched = read_operation(&earlier);
        struct operation operation = matches_left > 0 ? matched : read_operation(&own);

        if (operation.opcode == MATCH_PREVIOUS && matches_left == 0) {
            matches_left = operation.operands[0];
            operation = matched;
        }
        if (own.failed || (matches_left > 0 && earlier.failed))
            return 0;

        matches_left -= matches_left > 0;
        frames_left -= operation.opcode < JAVASCRIPT_FRAME_END;
        if (operation.opcode < INTERPRETED_FRAME_END)
            frames[count++] = (struct v8_deopt_frame){to_signed(operation.operands[1]),
                                                      to_signed(operation.operands[0])};
    }
    return frames_left == 0 ? count : 0;
}
