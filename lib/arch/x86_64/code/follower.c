#include "lib/unwind/follower.h"

#include <Zydis/Decoder.h>
#include <Zydis/Register.h>

#define NO_REGISTER (-1)

#define DIRECT_CALL_OPCODE 0xe8
#define DIRECT_CALL_LENGTH 5
#define INDIRECT_CALL_OPCODE 0xff
#define LONGEST_INDIRECT_CALL 7

struct instruction {
    ZydisDecodedInstruction decoded;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
};

static void init_decoder(ZydisDecoder *decoder)
{
    ZydisDecoderInit(decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
}

/* DWARF's number for the general register that this is a part of. */
static int number_of(ZydisRegister part)
{
    static const uint8_t first_eight[] = {ARCH_RAX, ARCH_RCX, ARCH_RDX, ARCH_RBX,
                                          ARCH_RSP, ARCH_RBP, ARCH_RSI, ARCH_RDI};
    ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, part);

    if (whole < ZYDIS_REGISTER_RAX || whole > ZYDIS_REGISTER_R15)
        return NO_REGISTER;

    int index = (int)whole - ZYDIS_REGISTER_RAX;
    return index < ARCH_R8 ? first_eight[index] : index;
}

static int register_of(const ZydisDecodedOperand *operand)
{
    return operand->type == ZYDIS_OPERAND_TYPE_REGISTER ? number_of(operand->reg.value)
                                                        : NO_REGISTER;
}

/* The path's pc is already that of the next instruction. */
static struct value address_of(struct emulator *emulator, const struct path *path,
                               const ZydisDecodedOperand *operand)
{
    int base = number_of(operand->mem.base);

    if (operand->mem.index != ZYDIS_REGISTER_NONE || operand->mem.segment == ZYDIS_REGISTER_FS ||
        operand->mem.segment == ZYDIS_REGISTER_GS)
        return emulator_unknown(emulator);
    if (operand->mem.base == ZYDIS_REGISTER_RIP)
        return value_plus((struct value){SYMBOL_ZERO, path->pc}, operand->mem.disp.value);
    if (base == NO_REGISTER)
        return emulator_unknown(emulator);
    return value_plus(path->registers[base], operand->mem.disp.value);
}

static struct value read_operand(struct emulator *emulator, const struct path *path,
                                 const ZydisDecodedOperand *operand)
{
    if (operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
        return (struct value){SYMBOL_ZERO, operand->imm.value.u};
    if (operand->size != 64)
        return emulator_unknown(emulator);
    if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY)
        return emulator_load(emulator, path, address_of(emulator, path, operand));
    return register_of(operand) == NO_REGISTER ? emulator_unknown(emulator)
                                               : path->registers[register_of(operand)];
}

static void write_operand(struct emulator *emulator, struct path *path,
                          const ZydisDecodedOperand *operand, struct value value)
{
    /* Writing a small constant to part of a register is how a system call's number is set. */
    if (operand->size != 64 && (value.symbol != SYMBOL_ZERO || value.offset > INT32_MAX))
        value = emulator_unknown(emulator);

    if (register_of(operand) != NO_REGISTER) {
        path->registers[register_of(operand)] = value;
    } else if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY && operand->size == 64 &&
               operand->mem.index == ZYDIS_REGISTER_NONE) {
        path_store(path, address_of(emulator, path, operand), value, false);
    }
}

static void push(struct path *path, struct value value)
{
    path->registers[ARCH_SP] = value_plus(path->registers[ARCH_SP], -ARCH_WORD);
    path_store(path, path->registers[ARCH_SP], value, true);
}

static struct value pop(struct emulator *emulator, struct path *path)
{
    struct value value = emulator_load(emulator, path, path->registers[ARCH_SP]);

    path->registers[ARCH_SP] = value_plus(path->registers[ARCH_SP], ARCH_WORD);
    return value;
}

static struct value add(struct emulator *emulator, const struct path *path,
                        const struct instruction *instruction)
{
    struct value left = read_operand(emulator, path, &instruction->operands[0]);
    struct value right = read_operand(emulator, path, &instruction->operands[1]);

    if (right.symbol != SYMBOL_ZERO)
        return emulator_unknown(emulator);

    left.offset +=
        instruction->decoded.mnemonic == ZYDIS_MNEMONIC_SUB ? -right.offset : right.offset;
    return left;
}

/* Returns false for an instruction whose results are of no interest. */
static bool move_data(struct emulator *emulator, struct path *path,
                      const struct instruction *instruction)
{
    const ZydisDecodedOperand *first = &instruction->operands[0];
    const ZydisDecodedOperand *second = &instruction->operands[1];

    switch (instruction->decoded.mnemonic) {
    case ZYDIS_MNEMONIC_MOV:
    case ZYDIS_MNEMONIC_MOVQ:
    case ZYDIS_MNEMONIC_VMOVQ:
        write_operand(emulator, path, first, read_operand(emulator, path, second));
        return true;
    case ZYDIS_MNEMONIC_LEA:
        write_operand(emulator, path, first, address_of(emulator, path, second));
        return true;
    case ZYDIS_MNEMONIC_ADD:
    case ZYDIS_MNEMONIC_SUB:
        write_operand(emulator, path, first, add(emulator, path, instruction));
        return true;
    case ZYDIS_MNEMONIC_PUSH:
        push(path, read_operand(emulator, path, first));
        return true;
    case ZYDIS_MNEMONIC_PUSHFQ:
        push(path, emulator_unknown(emulator));
        return true;
    case ZYDIS_MNEMONIC_POP:
        write_operand(emulator, path, first, pop(emulator, path));
        return true;
    case ZYDIS_MNEMONIC_POPFQ:
        pop(emulator, path);
        return true;
    case ZYDIS_MNEMONIC_LEAVE:
        path->registers[ARCH_SP] = path->registers[ARCH_FP];
        path->registers[ARCH_FP] = pop(emulator, path);
        return true;
    default:
        return false;
    }
}

static uint32_t written_by(const struct instruction *instruction)
{
    uint32_t written = 0;

    for (size_t i = 0; i < instruction->decoded.operand_count; i++) {
        const ZydisDecodedOperand *operand = &instruction->operands[i];
        int number = register_of(operand);

        if ((operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) && number >= 0)
            written |= 1U << number;
    }
    return written;
}

static void find_jump(struct emulator *emulator, const struct path *path,
                      const ZydisDecodedOperand *operand, struct step *step)
{
    struct value target = read_operand(emulator, path, operand);

    if (operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
        step->target = path->pc + target.offset;
    else if (target.symbol == SYMBOL_ZERO)
        step->target = target.offset;
    else if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY && operand->mem.base == ZYDIS_REGISTER_RIP)
        step->flow = FLOW_JUMP_TO_IMPORT;
    else
        step->flow = FLOW_JUMP_COMPUTED;
}

static enum flow flow_of(const ZydisDecodedInstruction *decoded)
{
    if (decoded->mnemonic == ZYDIS_MNEMONIC_HLT || decoded->mnemonic == ZYDIS_MNEMONIC_UD2 ||
        decoded->mnemonic == ZYDIS_MNEMONIC_INT3)
        return FLOW_STOP;

    switch (decoded->meta.category) {
    case ZYDIS_CATEGORY_CALL:
        return FLOW_CALL;
    case ZYDIS_CATEGORY_SYSCALL:
        return FLOW_SYSTEM_CALL;
    case ZYDIS_CATEGORY_COND_BR:
        return decoded->operand_count_visible > 0 ? FLOW_BRANCH : FLOW_NEXT;
    case ZYDIS_CATEGORY_UNCOND_BR:
        return decoded->mnemonic == ZYDIS_MNEMONIC_JMP ? FLOW_JUMP : FLOW_NEXT;
    case ZYDIS_CATEGORY_RET:
        return FLOW_RETURN;
    default:
        return FLOW_NEXT;
    }
}

static void note_comparison(struct emulator *emulator, struct path *path,
                            const struct instruction *instruction)
{
    path->has_compared = false;
    for (size_t i = 0; instruction->decoded.mnemonic == ZYDIS_MNEMONIC_CMP && i < 2; i++) {
        if (register_of(&instruction->operands[i]) == ARCH_SP) {
            path->has_compared = true;
            path->compared = read_operand(emulator, path, &instruction->operands[1 - i]);
        }
    }
}

struct step follower_step(struct emulator *emulator, struct path *path)
{
    struct cursor code = object_bytes_at(emulator->object, path->pc);
    struct instruction instruction;
    ZydisDecoder decoder;

    init_decoder(&decoder);
    if (!ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, code.next, code.left, &instruction.decoded,
                                             instruction.operands)))
        return (struct step){.flow = FLOW_STOP, .length = 1};

    struct step step = {flow_of(&instruction.decoded), instruction.decoded.length};
    path->pc += step.length;
    step.tests_stack = path->has_compared && instruction.decoded.mnemonic == ZYDIS_MNEMONIC_JNZ;
    note_comparison(emulator, path, &instruction);

    if (step.flow == FLOW_BRANCH || step.flow == FLOW_JUMP)
        find_jump(emulator, path, &instruction.operands[0], &step);

    if (step.flow == FLOW_CALL) {
        path_note_call(path);
        step.written = UINT16_MAX & ~(ARCH_SAVED_MASK | 1U << ARCH_SP);
    } else if (step.flow != FLOW_RETURN) {
        step.written = written_by(&instruction) | (step.flow == FLOW_SYSTEM_CALL) << ARCH_RAX;
    }

    if (move_data(emulator, path, &instruction))
        return step;
    for (uint32_t number = 0; number < ARCH_REGISTER_COUNT; number++) {
        if (step.written >> number & 1)
            path->registers[number] = emulator_unknown(emulator);
    }
    return step;
}

struct value follower_return_address(struct emulator *emulator, const struct path *path)
{
    return emulator_load(emulator, path, path->registers[ARCH_SP]);
}

bool follower_follows_call(const struct object *object, uint64_t address, uint64_t *target)
{
    struct cursor direct = object_bytes_at(object, address - DIRECT_CALL_LENGTH);
    ZydisDecoder decoder;

    if (cursor_u8(&direct) == DIRECT_CALL_OPCODE) {
        *target = address + (uint64_t)(int64_t)cursor_value(&direct, int32_t);
        if (!direct.failed && object_bytes_at(object, *target).left > 0)
            return true;
    }

    *target = 0;
    init_decoder(&decoder);
    for (size_t length = 2; length <= LONGEST_INDIRECT_CALL; length++) {
        struct cursor code = object_bytes_at(object, address - length);
        ZydisDecodedInstruction decoded;

        if (code.left >= length && code.next[0] == INDIRECT_CALL_OPCODE &&
            ZYAN_SUCCESS(
                ZydisDecoderDecodeInstruction(&decoder, NULL, code.next, length, &decoded)) &&
            decoded.mnemonic == ZYDIS_MNEMONIC_CALL && decoded.length == length)
            return true;
    }
    return false;
}

bool follower_find_prologue(const struct object *object, uint64_t address, uint64_t *entry)
{
    /* push %rbp; mov %rsp, %rbp, in both of its encodings */
    static const uint8_t prologues[][4] = {{0x55, 0x48, 0x89, 0xe5}, {0x55, 0x48, 0x8b, 0xec}};
    struct cursor code;

    for (*entry = address - sizeof(*prologues);
         (code = object_bytes_at(object, *entry)).left >= sizeof(*prologues); --*entry) {
        for (size_t i = 0; i < ARRAY_SIZE(prologues); i++) {
            if (memcmp(code.next, prologues[i], sizeof(*prologues)) == 0)
                return true;
        }
    }
    return false;
}

/* jg past the call; lea counter(%rbp), %rdi; mov $offset, %esi, or xor %esi, %esi; call */
bool follower_is_replacement_point(const struct object *object, uint64_t address)
{
    /* The lengths of the lea and the move. The call has five bytes. */
    static const uint8_t forms[][2] = {{4, 5}, {7, 5}, {4, 2}, {7, 2}};

    for (size_t i = 0; i < ARRAY_SIZE(forms); i++) {
        uint8_t length = (uint8_t)(forms[i][0] + forms[i][1] + 5);
        const uint8_t start[] = {0x7f, length, 0x48, 0x8d, forms[i][0] == 4 ? 0x7d : 0xbd};
        struct cursor code = object_bytes_at(object, address - length - 2);

        if (code.left >= length + 2U && memcmp(code.next, start, sizeof(start)) == 0 &&
            code.next[2 + forms[i][0]] == (forms[i][1] == 5 ? 0xbe : 0x33) &&
            code.next[length - 3] == DIRECT_CALL_OPCODE)
            return true;
    }
    return false;
}

bool follower_is_signal_trampoline(const struct object *object, uint64_t address)
{
    /* mov $SYS_rt_sigreturn, %rax; syscall */
    static const uint8_t trampoline[] = {0x48, 0xc7, 0xc0, 0x0f, 0, 0, 0, 0x0f, 0x05};
    struct cursor code = object_bytes_at(object, address);

    return code.left >= sizeof(trampoline) &&
           memcmp(code.next, trampoline, sizeof(trampoline)) == 0;
}

bool follower_is_context_start(const struct object *object, uint64_t address)
{
    /* mov %rbx, %rsp */
    static const uint8_t start[] = {0x48, 0x89, 0xdc};
    struct cursor code = object_bytes_at(object, address);

    return code.left >= sizeof(start) && memcmp(code.next, start, sizeof(start)) == 0;
}
