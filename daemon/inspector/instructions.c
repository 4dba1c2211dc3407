#include "daemon/inspector/instructions.h"

#include <Zydis/Decoder.h>
#include <Zydis/Register.h>

#include "lib/probe/operands.h"

#define FUNCTION_SIZE_LIMIT (8U << 20)

/* How far before a switch's jump its target may be worked out. */
#define TABLE_LOOKBACK 4

struct decoded {
    ZydisDecodedInstruction whole;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
};

static bool decode(const struct object *object, uint64_t address, struct decoded *decoded)
{
    struct cursor code = object_bytes_at(object, address);
    ZydisDecoder decoder;

    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    return code.left > 0 &&
           ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, code.next, code.left, &decoded->whole,
                                               decoded->operands));
}

static uint16_t offset_of(ZydisRegister name)
{
    return name ? probe_register_offset(ZydisRegisterGetString(name)) : PROBE_NO_WORD;
}

/*
 * The kernel refuses these prefixes, but says so only if the file is already mapped. Some versions
 * take vector instructions for the branches that have the same opcodes.
 */
static bool can_be_probed(const ZydisDecodedInstruction *whole)
{
    static const uint8_t refused[] = {0x26, 0x2e, 0x36, 0x3e, 0xf0};

    for (size_t i = 0; i < whole->raw.prefix_count; i++) {
        if (memchr(refused, whole->raw.prefixes[i].value, sizeof(refused)))
            return false;
    }
    return whole->encoding == ZYDIS_INSTRUCTION_ENCODING_LEGACY &&
           whole->meta.category != ZYDIS_CATEGORY_INTERRUPT &&
           whole->meta.category != ZYDIS_CATEGORY_IO && whole->mnemonic != ZYDIS_MNEMONIC_HLT;
}

static void describe_indirect_jump(const struct decoded *decoded, struct instruction *instruction)
{
    const ZydisDecodedOperand *target = &decoded->operands[0];
    struct probe_operand *operand = &instruction->operand;

    *operand = (struct probe_operand){.index = PROBE_NO_WORD, .size = sizeof(uint64_t)};
    instruction->kind = INSTRUCTION_INDIRECT_JUMP;
    if (decoded->whole.attributes & ZYDIS_ATTRIB_HAS_NOTRACK)
        instruction->kind = INSTRUCTION_TABLE_JUMP;

    if (target->type != ZYDIS_OPERAND_TYPE_MEMORY) {
        operand->base = offset_of(target->reg.value);
        return;
    }

    operand->is_memory = true;
    operand->base = offset_of(target->mem.base);
    operand->index = offset_of(target->mem.index);
    operand->scale = target->mem.scale ? (uint8_t)__builtin_ctz(target->mem.scale) : 0;
    operand->displacement =
        target->mem.disp.value + (target->mem.base == ZYDIS_REGISTER_RIP ? instruction->length : 0);
}

static void describe_jump(const struct decoded *decoded, struct instruction *instruction)
{
    const ZydisDecodedInstruction *whole = &decoded->whole;

    if (decoded->operands[0].type != ZYDIS_OPERAND_TYPE_IMMEDIATE) {
        describe_indirect_jump(decoded, instruction);
        return;
    }

    instruction->kind = INSTRUCTION_JUMP;
    instruction->target = instruction->address + whole->length + decoded->operands[0].imm.value.u;
    if (whole->meta.category == ZYDIS_CATEGORY_UNCOND_BR)
        return;

    /* The rest test a count or a transaction, which no condition code describes. */
    instruction->condition = whole->opcode & 0xf;
    instruction->can_be_probed &= whole->opcode >> 4 == 0x7 || whole->opcode >> 4 == 0x8;
}

bool instruction_decode(const struct object *object, uint64_t address,
                        struct instruction *instruction)
{
    struct decoded decoded;
    if (!decode(object, address, &decoded))
        return false;

    ZydisMnemonic mnemonic = decoded.whole.mnemonic;
    ZydisInstructionCategory category = decoded.whole.meta.category;
    *instruction = (struct instruction){
        .address = address,
        .pushes = PROBE_NO_WORD,
        .length = decoded.whole.length,
        .condition = PROBE_ALWAYS,
        .can_be_probed = can_be_probed(&decoded.whole),
        .is_doubtful = true,
    };

    if (mnemonic == ZYDIS_MNEMONIC_RET)
        instruction->kind = INSTRUCTION_RETURN;
    else if (mnemonic == ZYDIS_MNEMONIC_CALL)
        instruction->kind = INSTRUCTION_CALL;
    else if (mnemonic == ZYDIS_MNEMONIC_NOP)
        instruction->kind = INSTRUCTION_NOTHING;
    else if (mnemonic == ZYDIS_MNEMONIC_UD2 || mnemonic == ZYDIS_MNEMONIC_HLT)
        instruction->kind = INSTRUCTION_TRAP;
    else if (mnemonic == ZYDIS_MNEMONIC_PUSH && instruction->length == 1)
        instruction->pushes = offset_of(decoded.operands[0].reg.value);
    else if (mnemonic == ZYDIS_MNEMONIC_JMP ||
             (category == ZYDIS_CATEGORY_COND_BR && decoded.whole.raw.imm[0].is_relative))
        describe_jump(&decoded, instruction);
    return true;
}

/* Position-independent code adds a table's entry to its address. Nothing adds to a pointer. */
static bool follows_table(const struct object *object, const struct instructions *before,
                          const struct instruction *jump)
{
    struct decoded decoded;

    for (size_t back = 1; back <= TABLE_LOOKBACK && back <= before->count; back++) {
        const struct instruction *earlier = &before->items[before->count - back];
        const ZydisDecodedOperand *operands = decoded.operands;

        if (jump->operand.is_memory || earlier->kind != INSTRUCTION_PLAIN ||
            !decode(object, earlier->address, &decoded))
            break;
        if (decoded.whole.operand_count > 0 && operands[0].type == ZYDIS_OPERAND_TYPE_REGISTER &&
            offset_of(operands[0].reg.value) == jump->operand.base)
            return decoded.whole.mnemonic == ZYDIS_MNEMONIC_ADD &&
                   operands[1].type == ZYDIS_OPERAND_TYPE_REGISTER;
    }
    return false;
}

struct instruction *instructions_find(const struct instructions *instructions, uint64_t address)
{
    size_t index = vector_partition_point(instructions, other, other->address < address);

    return index < instructions->count && instructions->items[index].address == address
               ? &instructions->items[index]
               : NULL;
}

/* Older glibc jumps over a lock prefix while a process has only one thread. */
static bool lands_well(const struct object *object, const struct instructions *instructions,
                       uint64_t target)
{
    struct cursor before = object_bytes_at(object, target - 1);

    return instructions_find(instructions, target) ||
           (instructions_find(instructions, target - 1) && cursor_u8(&before) == 0xf0);
}

bool instructions_decode(const struct object *object, uint64_t begin, uint64_t end,
                         struct instructions *instructions)
{
    uint64_t address = begin;
    struct instruction next;

    if (end <= begin || end - begin > FUNCTION_SIZE_LIMIT)
        return false;

    for (; address < end && instruction_decode(object, address, &next); address += next.length) {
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
