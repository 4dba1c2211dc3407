#include "daemon/inspector/instructions.h"

#define FUNCTION_SIZE_LIMIT (8U << 20)

/* How far before a switch's jump its target may be worked out. */
#define TABLE_LOOKBACK 4

static bool follows_table(const struct object *object, const struct instructions *before,
                          const struct instruction *jump)
{
    enum jump_clue clue = CLUE_NONE;

    for (size_t back = 1; !clue && back <= TABLE_LOOKBACK && back <= before->count; back++) {
        const struct instruction *earlier = &before->items[before->count - back];

        if (earlier->kind != INSTRUCTION_PLAIN)
            break;
        clue = instruction_judge_jump(object_bytes_at(object, earlier->address), jump);
    }
    return clue == CLUE_TABLE;
}

struct instruction *instructions_find(const struct instructions *instructions, uint64_t address)
{
    size_t index = vector_partition_point(instructions, other, other->address < address);

    return index < instructions->count && instructions->items[index].address == address
               ? &instructions->items[index]
               : NULL;
}

static bool lands_well(const struct object *object, const struct instructions *instructions,
                       uint64_t target)
{
    return instructions_find(instructions, target) ||
           (instructions_find(instructions, target - 1) &&
            instruction_may_skip_byte(object_bytes_at(object, target - 1)));
}

bool instructions_decode(const struct object *object, uint64_t begin, uint64_t end,
                         struct instructions *instructions)
{
    uint64_t address = begin;
    struct instruction next;

    if (end <= begin || end - begin > FUNCTION_SIZE_LIMIT)
        return false;

    for (; address < end && instruction_decode(object_bytes_at(object, address), address, &next);
         address += next.length) {
        if (next.kind == INSTRUCTION_INDIRECT_JUMP && follows_table(object, instructions, &next))
            next.kind = INSTRUCTION_TABLE_JUMP;
        vector_push(instructions, next);
    }

    vector_for_each(instructions, jump) {
        if (jump->kind == INSTRUCTION_JUMP && jump->target >= begin && jump->target < end &&
            !lands_well(object, instructions, jump->target))
            return false;
    }
    return address == end;
}

static bool ends_path(const struct instruction *instruction)
{
    return instruction->kind == INSTRUCTION_RETURN || instruction->kind == INSTRUCTION_TRAP ||
           (instruction->kind == INSTRUCTION_JUMP && instruction->condition == PROBE_ALWAYS);
}

void instructions_reach(struct instructions *instructions, uint64_t address)
{
    AUTO_VECTOR VECTOR(uint64_t) pending = {0};
    bool may_go_anywhere = false;

    vector_push(&pending, address);
    while (pending.count > 0) {
        struct instruction *next = instructions_find(instructions, pending.items[--pending.count]);
        if (!next || !next->is_doubtful)
            continue;

        /* A call may come back at a handler of exceptions, which no jump leads to. */
        may_go_anywhere |= next->kind == INSTRUCTION_CALL || next->kind == INSTRUCTION_TABLE_JUMP ||
                           next->kind == INSTRUCTION_INDIRECT_JUMP;
        next->is_doubtful = false;
        if (next->kind == INSTRUCTION_JUMP)
            vector_push(&pending, next->target);
        if (!ends_path(next))
            vector_push(&pending, next->address + next->length);
    }

    vector_for_each(instructions, instruction)
        instruction->is_doubtful &= !may_go_anywhere;
}
