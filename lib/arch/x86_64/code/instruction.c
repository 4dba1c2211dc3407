#include "lib/probe/instruction.h"

#include "lib/arch/x86_64/code/decoded.h"
#include "lib/arch/x86_64/code/registers.h"

#define CALL_OPCODE 0xe8
#define CALL_LENGTH 5
#define LOCK_PREFIX 0xf0

static uint16_t offset_of(ZydisRegister name)
{
    return name ? x86_register_offset(ZydisRegisterGetString(name)) : PROBE_NO_WORD;
}

/*
 * The kernel refuses these prefixes, but says so only if the file is already mapped. Some versions
 * take vector instructions for the branches that have the same opcodes.
 */
static bool can_be_probed(const ZydisDecodedInstruction *whole)
{
    static const uint8_t refused[] = {0x26, 0x2e, 0x36, 0x3e, LOCK_PREFIX};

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

bool instruction_decode(struct cursor code, uint64_t address, struct instruction *instruction)
{
    struct decoded decoded;
    if (!x86_decode(code, &decoded))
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
enum jump_clue instruction_judge_jump(struct cursor earlier, const struct instruction *jump)
{
    struct decoded decoded;
    const ZydisDecodedOperand *operands = decoded.operands;

    if (jump->operand.is_memory || !x86_decode(earlier, &decoded))
        return CLUE_POINTER;
    if (decoded.whole.operand_count == 0 || operands[0].type != ZYDIS_OPERAND_TYPE_REGISTER ||
        offset_of(operands[0].reg.value) != jump->operand.base)
        return CLUE_NONE;
    return decoded.whole.mnemonic == ZYDIS_MNEMONIC_ADD &&
                   operands[1].type == ZYDIS_OPERAND_TYPE_REGISTER
               ? CLUE_TABLE
               : CLUE_POINTER;
}

/* Older glibc jumps over a lock prefix while a process has only one thread. */
bool instruction_may_skip_byte(struct cursor code)
{
    return cursor_u8(&code) == LOCK_PREFIX;
}

bool instruction_find_call(struct cursor code, uint64_t address, uint64_t function, size_t *offset)
{
    for (size_t i = *offset; i + CALL_LENGTH <= code.left; i++) {
        int32_t distance;

        if (code.next[i] != CALL_OPCODE)
            continue;

        memcpy(&distance, code.next + i + 1, sizeof(distance));
        if (address + i + CALL_LENGTH + (uint64_t)(int64_t)distance == function) {
            *offset = i;
            return true;
        }
    }
    return false;
}
