/*
 * The registers and instruction sequences of V8's x86-64 code. Compiled for BPF as well as for the
 * host. A uint64_t of code holds eight bytes, the first of them lowest.
 */
#pragma once

#include "lib/arch/x86_64/machine.h"

/* It points into the isolate, in all of V8's code. */
#define V8_ROOT_REGISTER ARCH_R13
/* It holds the function that is being called, until that has built its frame. */
#define V8_FUNCTION_REGISTER ARCH_RDI
/* In a bytecode handler. */
#define V8_BYTECODE_REGISTER ARCH_R12
#define V8_BYTECODE_OFFSET_REGISTER ARCH_R9

/* The first instruction of any code object or builtin is aligned to this. */
#define V8_CODE_ALIGNMENT 64
/* At least one follows each builtin. */
#define V8_PADDING_BYTE 0xcc

/* An entry frame saves this many registers for its C++ caller. */
#define V8_ENTRY_SAVED_COUNT 5

UNWIND_INLINE uint32_t v8_entry_saved_register(uint32_t slot)
{
    return slot < 4 ? ARCH_R12 + slot : ARCH_RBX;
}

/* From the frame pointer. */
UNWIND_INLINE int64_t v8_entry_saved_offset(uint32_t slot)
{
    return -ARCH_WORD * (3 + (int64_t)slot);
}

/* push rbp; mov rbp, rsp */
UNWIND_INLINE bool v8_is_prologue(uint64_t code)
{
    return (uint32_t)code == 0xe5894855;
}

/* Where a return address is while the frame pointer is still the caller's, or is so again. */
enum v8_return_place {
    /* The first values are the numbers of registers. */
    V8_RETURN_ON_TOP = ARCH_REGISTER_COUNT,
    V8_RETURN_UNDER_TOP,
    /* The instructions do not tell. */
    V8_RETURN_UNKNOWN,
};

/* Takes the code on each side of the next instruction's first byte. */
UNWIND_INLINE uint32_t v8_find_return_place(uint64_t before, uint64_t after)
{
    /* mov rsp, rbp; pop rbp */
    const uint64_t epilogue = 0x5de58b48;

    if (v8_is_prologue(after << 8 | before >> 56))
        return V8_RETURN_UNDER_TOP;

    /* ret, with or without a size */
    if (v8_is_prologue(after) || (after & 0xfe) == 0xc2 || before >> 32 == epilogue)
        return V8_RETURN_ON_TOP;

    /* An epilogue, then a comparison of the number of arguments with the number of parameters */
    if ((before & 0x00f8fffeffffffff) == (0x00f88348ULL << 32 | epilogue))
        return V8_RETURN_ON_TOP;

    /* To drop extra arguments: pop r8 to r15; lea rsp, [rsp + 8 * count]; push it again; ret */
    if ((after & 0xfffffdf8ff) == 0x248d485841)
        return V8_RETURN_ON_TOP;
    if ((after & 0xfff8ff00fffffd) == 0xc3504100248d48)
        return ARCH_R8 + (after >> 40 & 7);
    if ((after & 0xfff8ff) == 0xc35041)
        return ARCH_R8 + (after >> 8 & 7);
    return V8_RETURN_UNKNOWN;
}

/* What the call before a return address called, or 0 if that is no direct call. */
UNWIND_INLINE uint64_t v8_call_target(uint64_t before, uint64_t address)
{
    return (before >> 24 & 0xff) == 0xe8 ? address + (uint64_t)((int64_t)before >> 32) : 0;
}

/* Whether an address follows one of the kinds of call with which V8 enters a function or builtin.
 */
UNWIND_INLINE bool v8_follows_call(uint64_t before, uint64_t address)
{
    uint64_t target = v8_call_target(before, address);

    if (target && target % V8_CODE_ALIGNMENT == 0)
        return true;

    /* Through a register, or through memory at a register plus 8 or 32 bits. */
    return (before >> 48 & 0xf8ff) == 0xd0ff || (before >> 40 & 0xf8ff) == 0x50ff ||
           (before >> 16 & 0xf8ff) == 0x90ff;
}

#ifndef __bpf__

#include "lib/base/cursor.h"

/* How far into a small function its one constant is looked for. */
#define V8_GETTER_SIZE_LIMIT 24

/*
 * The first address that a small function names, or 0. `code` is at `address`. `*is_loaded` says
 * whether the function reads from there.
 */
static inline uint64_t v8_find_getter_operand(struct cursor code, uint64_t address, bool *is_loaded)
{
    for (uint64_t i = 0; i < V8_GETTER_SIZE_LIMIT; i++) {
        struct cursor instruction = cursor_at(code, i);
        uint64_t bytes = cursor_u64(&instruction);
        uint32_t rest = cursor_u32(&instruction);
        uint64_t relative = address + i + 6 + (uint64_t)(int32_t)(bytes >> 16);

        /* lea rax, [rip + operand], and perhaps then a load from [rax] */
        if ((uint16_t)bytes == 0x058d) {
            *is_loaded = bytes >> 48 == 0x008b || (bytes >> 48 == 0x8b48 && (uint8_t)rest == 0);
            return relative;
        }

        /* mov rax, [rip + operand], or mov rax, [operand + 8 * rax] */
        *is_loaded = true;
        if ((uint16_t)bytes == 0x058b)
            return relative;
        if ((bytes & 0xffffff) == 0xc5048b)
            return (uint32_t)(bytes >> 24);

        /* mov eax, operand; ret */
        *is_loaded = false;
        if ((bytes & 0xff00000000ff) == 0xc300000000b8)
            return (uint32_t)(bytes >> 8);
    }
    return 0;
}

/*
 * If the code begins by finding an entry of the dispatch table, returns the offset from the root
 * register at which the table's address is kept. Otherwise returns 0.
 */
static inline uint32_t v8_match_dispatch(struct cursor code)
{
    /* mov r10, [r13 + offset]; mov handle; shr handle, 8; shl handle, 4 */
    uint64_t load = cursor_u64(&code);
    uint64_t shifts = cursor_u64(&code);

    if ((load & 0xffffff) != 0x958b4d || (shifts >> 16 & 0xfff8fffff8ff) != 0x04e0c108e8c1)
        return 0;
    return (uint32_t)(load >> 24);
}

#define V8_BRANCH_SIZE 6

/* Takes that many bytes, which end at an offset. If they are a conditional jump, returns its
 * target. */
static inline int64_t v8_branch_target(struct cursor code, int64_t end)
{
    if ((cursor_u16(&code) & 0xf0ff) != 0x800f)
        return -1;
    return end + cursor_value(&code, int32_t);
}

#endif
