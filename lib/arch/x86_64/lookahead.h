/*
 * Reads ahead from where generated code was interrupted, to see what it is about to do to the
 * stack. That shows how much of its frame is there. Conditional jumps are not taken, and calls are
 * stepped over. Compiled for BPF and for the host.
 */
#pragma once

#include "lib/arch/x86_64/length.h"

#define LOOKAHEAD_SIZE 384
#define LOOKAHEAD_INSTRUCTION_LIMIT 96

enum lookahead_end {
    LOOKAHEAD_GOING_ON,
    /* It came to the end of the bytes that it was to read. */
    LOOKAHEAD_LIMIT,
    /* It met an instruction that it cannot follow. */
    LOOKAHEAD_LOST,
    LOOKAHEAD_JUMP,
    /* The function returns, or has yet to begin its frame. The return address is at `rise`. */
    LOOKAHEAD_NO_FRAME,
};

/* The caller fills `code` and `size`, and zeroes the rest. */
struct lookahead {
    uint8_t code[LOOKAHEAD_SIZE];
    uint16_t size;
    uint16_t next;
    /* How far the stack pointer will have risen. */
    int32_t rise;
    /* If `restores_fp`: the rise at which the frame pointer is taken from the stack. */
    int32_t fp_rise;
    bool restores_fp;
    bool saves_fp;
    /* It leaves a frame that the frame pointer points at, so both rises count from there. */
    bool is_from_fp;
    uint8_t end;
    struct short_instruction instruction;
};

UNWIND_INLINE int32_t lookahead_immediate(const uint8_t *code, uint8_t place, bool is_byte)
{
    uint32_t value = 0;

    if (is_byte)
        return (int8_t)instruction_byte(code, place);
    for (uint32_t i = 0; i < sizeof(value); i++)
        value |= (uint32_t)instruction_byte(code, place + i) << 8 * i;
    return (int32_t)value;
}

UNWIND_INLINE uint8_t lookahead_push_or_pop(struct lookahead *ahead, bool is_push, bool is_fp)
{
    if (is_push && is_fp)
        return LOOKAHEAD_NO_FRAME;

    if (is_fp) {
        ahead->restores_fp = true;
        ahead->fp_rise = ahead->rise;
    }
    ahead->rise += is_push ? -ARCH_WORD : ARCH_WORD;
    return LOOKAHEAD_GOING_ON;
}

/* For an instruction on 64-bit registers among the first eight. */
UNWIND_INLINE uint8_t lookahead_move(struct lookahead *ahead, const uint8_t *code, uint8_t modrm)
{
    uint8_t opcode = ahead->instruction.opcode;
    uint8_t place = ahead->instruction.operands;

    /* add rsp, N and sub rsp, N */
    if ((opcode == 0x81 || opcode == 0x83) && (modrm == 0xc4 || modrm == 0xec)) {
        uint32_t amount = (uint32_t)lookahead_immediate(code, place + 1, opcode == 0x83);

        ahead->rise = (int32_t)((uint32_t)ahead->rise + (modrm == 0xc4 ? amount : -amount));
        return LOOKAHEAD_GOING_ON;
    }

    /* mov rbp, rsp, which follows push rbp */
    if ((opcode == 0x89 && modrm == 0xe5) || (opcode == 0x8b && modrm == 0xec)) {
        if (ahead->saves_fp)
            return LOOKAHEAD_GOING_ON;
        ahead->rise += ARCH_WORD;
        return LOOKAHEAD_NO_FRAME;
    }

    /* mov [rsp + N], rbp */
    ahead->saves_fp |= opcode == 0x89 && (modrm & 0x3f) == 0x2c && modrm < 0xc0;
    return LOOKAHEAD_GOING_ON;
}

/* Whether it sets the stack pointer by mov, lea, and, add or sub. */
UNWIND_INLINE bool lookahead_sets_sp(const struct short_instruction *instruction, uint8_t modrm)
{
    uint8_t opcode = instruction->opcode;

    if (opcode == 0x8b || opcode == 0x8d || opcode == 0x03 || opcode == 0x2b)
        return (modrm & 0x38) == 0x20 && !(instruction->rex & REX_R);
    if (opcode == 0x81 || opcode == 0x83)
        return modrm == 0xe4 && !(instruction->rex & REX_B);
    return opcode == 0x89 && (modrm & 0xc7) == 0xc4 && !(instruction->rex & REX_B);
}

UNWIND_INLINE uint8_t lookahead_apply(struct lookahead *ahead, const uint8_t *code)
{
    const struct short_instruction *instruction = &ahead->instruction;
    uint8_t opcode = instruction->opcode;
    uint8_t modrm = instruction_byte(code, instruction->operands);
    uint8_t extension = opcode == 0xff ? modrm >> 3 & 7 : 0;

    if (instruction->length == 0)
        return LOOKAHEAD_LOST;
    if (instruction->map != 0)
        return LOOKAHEAD_GOING_ON;

    if (opcode == 0xc3)
        return LOOKAHEAD_NO_FRAME;
    if (opcode == 0xc9) {
        ahead->is_from_fp = true;
        ahead->rise = 0;
        return lookahead_push_or_pop(ahead, false, true);
    }
    if (opcode == 0xe9 || opcode == 0xeb || extension == 4)
        return LOOKAHEAD_JUMP;

    if ((opcode & 0xf0) == 0x50)
        return lookahead_push_or_pop(ahead, opcode < 0x58,
                                     (opcode & 7) == 5 && !(instruction->rex & REX_B));
    if (opcode == 0x68 || opcode == 0x6a || opcode == 0x9c || extension == 6)
        return lookahead_push_or_pop(ahead, true, false);
    if (opcode == 0x8f || opcode == 0x9d)
        return lookahead_push_or_pop(ahead, false, false);

    if (lookahead_sets_sp(instruction, modrm))
        return LOOKAHEAD_LOST;
    return instruction->rex == (0x40 | REX_W) ? lookahead_move(ahead, code, modrm)
                                              : LOOKAHEAD_GOING_ON;
}

/* Takes one instruction. Returns whether that was the last. */
UNWIND_INLINE bool lookahead_advance(struct lookahead *ahead)
{
    uint64_t next = ahead->next;

    __asm__ volatile("" : "+r"(next));
    if (next >= ahead->size || next > LOOKAHEAD_SIZE - INSTRUCTION_WINDOW) {
        ahead->end = LOOKAHEAD_LIMIT;
        return true;
    }

    const uint8_t *code = ahead->code + next;
    instruction_decode(code, &ahead->instruction);
    __asm__ volatile("" ::: "memory");

    ahead->end = lookahead_apply(ahead, code);
    ahead->next += ahead->instruction.length;
    return ahead->end != LOOKAHEAD_GOING_ON;
}
