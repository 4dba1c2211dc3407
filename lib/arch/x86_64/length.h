/*
 * Finds the length and the opcode of an instruction. BPF cannot call Zydis, and it needs no more
 * than this to step over generated code. Compiled for BPF and for the host.
 */
#pragma once

#include "lib/arch/x86_64/machine.h"

/* A decode reads no further than this. */
#define INSTRUCTION_WINDOW 32

#define REX_W 8
#define REX_R 4
#define REX_B 1

struct short_instruction {
    /* 0 if it is not one that generated code is known to use. */
    uint8_t length;
    /* 0 for a one-byte opcode, then 1 for 0f, 2 for 0f 38 and 3 for 0f 3a. */
    uint8_t map;
    uint8_t opcode;
    uint8_t rex;
    /* Where the byte after the opcode is. */
    uint8_t operands;
    bool has_short_operand;
};

/*
 * By opcode: `.` has no operand bytes, `b` one, `z` two or four, and `v` two, four or eight. `m`
 * has a ModRM byte, and `B` and `Z` have one before an immediate. `g` and `G` have that immediate
 * only as `test`. `p` is a prefix, and `x` is not decoded.
 */
// clang-format off
static const uint8_t operand_kinds[2][256 + 1] = {
    "mmmmbzxxmmmmbzxx" "mmmmbzxxmmmmbzxx" "mmmmbzpxmmmmbzpx" "mmmmbzpxmmmmbzpx"
    "xxxxxxxxxxxxxxxx" "................" "xxxmpppxzZbBxxxx" "bbbbbbbbbbbbbbbb"
    "BZxBmmmmmmmmmmmm" "..........x....." "xxxx....bz......" "bbbbbbbbvvvvvvvv"
    "BBx.xxBZx.xxxxxx" "mmmmxxxxmmmmmmmm" "bbbbxxxxzzxbxxxx" "pxppx.gG..xx..mm",
    "xmxxx.xxxxxxxmxx" "mmmmmmmmmmmmmmmm" "xxxxxxxxmmmmmmmm" "x.xxxxxxxxxxxxxx"
    "mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm" "BBBBmmm.mmmmmmmm"
    "zzzzzzzzzzzzzzzz" "mmmmmmmmmmmmmmmm" "xx.mBmxxxxxmBmmm" "mmmmmmmmmxBmmmmm"
    "mmBmBBBm........" "mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmx",
};
// clang-format on

/* The mask shows the BPF verifier that the index is in bounds. */
UNWIND_INLINE uint8_t instruction_byte(const uint8_t *code, uint64_t index)
{
    __asm__ volatile("" : "+r"(index));
    return code[index & (INSTRUCTION_WINDOW - 1)];
}

UNWIND_INLINE void instruction_take_prefixes(const uint8_t *code, struct short_instruction *decoded)
{
    uint8_t count = 0;

    decoded->has_short_operand = false;
    for (; count < 4 && operand_kinds[0][code[count]] == 'p'; count++)
        decoded->has_short_operand |= code[count] == 0x66;

    decoded->rex = (code[count] & 0xf0) == 0x40 ? code[count] : 0;
    decoded->operands = count + (decoded->rex != 0);
}

UNWIND_INLINE void instruction_take_opcode(const uint8_t *code, struct short_instruction *decoded)
{
    uint8_t first = instruction_byte(code, decoded->operands);
    uint8_t second = instruction_byte(code, decoded->operands + 1U);

    if (first == 0x0f && (second == 0x38 || second == 0x3a)) {
        decoded->map = second == 0x38 ? 2 : 3;
        decoded->operands += 2;
    } else if (first == 0x0f || first == 0xc5) {
        decoded->map = 1;
        decoded->operands += first == 0x0f ? 1 : 2;
    } else if (first == 0xc4 || first == 0x62) {
        decoded->map = second & 7;
        decoded->operands += first == 0xc4 ? 3 : 4;
    } else {
        decoded->map = 0;
    }
    decoded->opcode = instruction_byte(code, decoded->operands++);
}

/* With its SIB byte and its displacement. */
UNWIND_INLINE uint8_t instruction_modrm_size(const uint8_t *code, uint8_t place)
{
    uint8_t modrm = instruction_byte(code, place);
    uint8_t mode = modrm >> 6;
    bool has_sib = mode != 3 && (modrm & 7) == 4;
    uint8_t base = (has_sib ? instruction_byte(code, place + 1U) : modrm) & 7;

    if (mode == 2 || (mode == 0 && base == 5))
        return 5 + has_sib;
    return 1 + has_sib + (mode == 1);
}

/* `code` must have INSTRUCTION_WINDOW bytes. */
UNWIND_INLINE void instruction_decode(const uint8_t *code, struct short_instruction *decoded)
{
    instruction_take_prefixes(code, decoded);
    instruction_take_opcode(code, decoded);

    /* What BPF has stored, its verifier no longer tracks, so the paths above become one. */
    __asm__ volatile("" ::: "memory");

    uint8_t kind = decoded->map < 2 ? operand_kinds[decoded->map & 1][decoded->opcode]
                                    : (decoded->map == 3 ? 'B' : 'm');
    uint8_t wide = decoded->has_short_operand && !(decoded->rex & REX_W) ? 2 : 4;
    uint8_t length = decoded->operands;

    if (kind == 'g' || kind == 'G')
        kind = instruction_byte(code, length) & 0x30 ? 'm' : kind == 'g' ? 'B' : 'Z';
    if (kind == 'm' || kind == 'B' || kind == 'Z')
        length += instruction_modrm_size(code, length);

    if (kind == 'b' || kind == 'B')
        length += 1;
    else if (kind == 'z' || kind == 'Z' || kind == 'v')
        length += kind == 'v' && (decoded->rex & REX_W) ? 8 : wide;
    decoded->length = kind == 'x' || kind == 'p' ? 0 : length;
}
