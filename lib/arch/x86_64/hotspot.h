/* How HotSpot uses the registers and the stack of x86-64. Compiled for BPF and for the host. */
#pragma once

#include "lib/arch/x86_64/machine.h"

enum {
    /* In all generated code: the JavaThread. */
    HOTSPOT_THREAD_REGISTER = ARCH_R15,
    /* In the interpreter: the current bytecode. */
    HOTSPOT_BYTECODE_REGISTER = ARCH_R13,

    /* On the way into an interpreted method. The return address is there only for a moment. */
    HOTSPOT_ENTERED_METHOD_REGISTER = ARCH_RBX,
    HOTSPOT_ENTERING_SP_REGISTER = ARCH_R13,
    HOTSPOT_ENTERING_RETURN_REGISTER = ARCH_RAX,

    /* On the way out of one. */
    HOTSPOT_LEAVING_SP_REGISTER = ARCH_RBX,
    HOTSPOT_LEAVING_RETURN_REGISTER = ARCH_R13,

    /* The first of four in a row that a call does not preserve. */
    HOTSPOT_SPARE_REGISTERS = ARCH_R8,
};

/* In words from an interpreted frame's frame pointer. Java 9 added a word after the method. */
#define HOTSPOT_CALLER_SP_SLOT (-1)
#define HOTSPOT_LAST_SP_SLOT (-2)
#define HOTSPOT_METHOD_SLOT (-3)
#define HOTSPOT_BYTECODE_SLOT(version) ((version) < 9 ? -7 : -8)
#define HOTSPOT_LOCALS_SLOT (-7)

/* From the frame pointer of the call stub, through which native code calls Java. */
UNWIND_INLINE int64_t hotspot_call_stub_slot(uint32_t saved_slot)
{
    return saved_slot == 0 ? -7 : -6 - (int64_t)saved_slot;
}

/* In words from a ContinuationEntry: its continuation, and the link of the frame that holds it. */
#define HOTSPOT_ENTRY_CONTINUATION_SLOT 2
#define HOTSPOT_ENTRY_LINK_SLOT 8

/* The frame of Continuation.doYield is only a link. No other method's is so small. */
#define HOTSPOT_YIELD_FRAME_SIZE (2 * ARCH_WORD)

/*
 * `code` is the first bytes at a return address. A virtual thread's return barrier begins by
 * loading the stack pointer from the JavaThread. Returns that member's offset, or 0 for any other
 * code.
 */
UNWIND_INLINE uint32_t hotspot_barrier_entry_offset(uint64_t code)
{
    /* mov rsp, [r15 + N] */
    return (code & 0xffffff) == 0xa78b49 ? (uint32_t)(code >> 24) : 0;
}

/* Within so many bytes of a return address, the interpreter has restored its own registers. */
#define HOTSPOT_RESUMING_REACH 64

/* The interpreter takes its return address off the stack with `pop r13`. */
UNWIND_INLINE bool hotspot_is_taking_return_address(uint64_t code)
{
    return (code & 0xffff) == 0x5d41;
}

/* A pointer of the generational ZGC has its address above the highest of four colour bits. */
UNWIND_INLINE uint64_t hotspot_remove_colour(uint64_t pointer)
{
    uint64_t colour = pointer >> 12 & 0xf;

    return pointer >> (13 + (colour > 1) + (colour > 2) + (colour > 4));
}

#define HOTSPOT_YOUNG 1U
#define HOTSPOT_OLD 2U

/*
 * The generations that may have moved a pointer's object since it got its colour. The place of the
 * colour's bit counts 1 for each young collection, and 2 for each old one, without a carry.
 */
UNWIND_INLINE uint32_t hotspot_stale_generations(uint64_t pointer, uint64_t good_colour)
{
    uint32_t young = !(pointer & 0x5000) != !(good_colour & 0x5000) ? HOTSPOT_YOUNG : 0;
    uint32_t old = !(pointer & 0x3000) != !(good_colour & 0x3000) ? HOTSPOT_OLD : 0;

    /* Only a field of an old object has both remembered bits, and it then leads to an old one. */
    return young && old && (pointer & 0x30) == 0x30 ? old : young | old;
}

/* The bytes that end at a return address. */
struct call_bytes {
    uint8_t bytes[16];
};

#define CALL_TARGET_UNKNOWN 1

/* Where the call goes, or CALL_TARGET_UNKNOWN, or 0 if there is no call. */
UNWIND_INLINE uint64_t hotspot_call_target(const struct call_bytes *call, uint64_t return_address)
{
    const uint8_t *end = call->bytes + sizeof(call->bytes);
    uint64_t absolute;
    int32_t relative;

    /* mov r10, ADDRESS; call r10 */
    if (end[-3] == 0x41 && end[-2] == 0xff && end[-1] == 0xd2 && end[-12] == 0xba) {
        __builtin_memcpy(&absolute, end - 11, sizeof(absolute));
        return absolute;
    }
    if (end[-5] == 0xe8) {
        __builtin_memcpy(&relative, end - 4, sizeof(relative));
        return return_address + (uint64_t)(int64_t)relative;
    }
    return end[-2] == 0xff && (end[-1] & 0xf8) == 0xd0 ? CALL_TARGET_UNKNOWN : 0;
}
