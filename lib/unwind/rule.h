/*
 * The format of unwind rules. A rule says how to get from a frame to its caller, and a chunk
 * contains the rules for 64 KiB of one file. Compiled for BPF and for the host.
 *
 * The CFA (canonical frame address) is the caller's stack pointer, as it was before the call.
 */
#pragma once

#include "lib/arch/arch.h"

enum rule_kind {
    /* Nothing is known about this code yet. The inspector will try to work a rule out. */
    RULE_NONE,
    /* CFA = base + offset. */
    RULE_OFFSET,
    /* CFA = *(base + offset) + addend. */
    RULE_INDIRECT,
    /* A signal trampoline: the interrupted registers are on the stack. */
    RULE_SIGNAL,
    /* Follow the frame pointer, if it is plausible. */
    RULE_FRAME_POINTER,
    /* The entry point of a process or thread. */
    RULE_OUTERMOST,
    /* Fits none of the above. The step needs the DWARF itself, so BPF cannot take it. */
    RULE_GENERAL,
    RULE_CORRUPT,
};

enum rule_flag {
    /* `saved_from_register` means the stack pointer, not the frame pointer. */
    RULE_SAVED_FROM_SP = 1,
    /* `return_at` is a register number. */
    RULE_RETURN_IN_REGISTER = 2,
    /* It was deduced rather than read from unwind information, and profiles say so. */
    RULE_INFERRED = 4,
    /* For an outermost frame: its return address was planted, and follows no call. */
    RULE_NOT_CALLED = 8,
    /* For RULE_INDIRECT: CFA = **(base + offset) + addend. */
    RULE_TWICE = 16,
};

/* The largest frame of generated code that is searched for return addresses. */
#define SEARCHED_FRAME_WORD_LIMIT 512

#define RULE_SAME INT16_MAX
#define RULE_LOST INT16_MIN

struct unwind_rule {
    uint8_t kind;
    uint8_t flags;
    uint8_t base;
    /* A bit for each of `saved` that counts from a register, as after realigning the stack. */
    uint8_t saved_from_register;
    int32_t offset;
    int16_t addend;
    /* Where the return address is, in words from the CFA. */
    int16_t return_at;
    /* The same for each arch_saved_register, or RULE_SAME or RULE_LOST. */
    int16_t saved[ARCH_SAVED_COUNT];
};

/* Returns false if a number of bytes cannot be put as a rule's count of words. */
UNWIND_INLINE bool rule_to_words(int64_t offset, int16_t *words)
{
    *words = (int16_t)(offset >> 3);
    return (int64_t)*words * ARCH_WORD == offset && *words != RULE_SAME && *words != RULE_LOST;
}

/*
 * A chunk is an array of 32-bit words: the rows, then the distinct rules. A row is an offset into
 * the chunk above a rule's number. Rows ascend from offset 0, and each holds until the next.
 */
#define CHUNK_SHIFT 16
#define CHUNK_SIZE (1U << CHUNK_SHIFT)
#define CHUNK_RULE_LIMIT 4096
#define RULE_WORDS ((uint32_t)(sizeof(struct unwind_rule) / sizeof(uint32_t)))
#define CHUNK_WORD_LIMIT (CHUNK_SIZE + CHUNK_RULE_LIMIT * RULE_WORDS)

/* Hides a value's origin from the compiler, which would undo code written for the verifier. */
#define UNWIND_OPAQUE(value) __asm__ volatile("" : "+r"(value))

/* A minimum, written so that the verifier sees the bound on the very register that is then used. */
UNWIND_INLINE uint64_t at_most(uint64_t value, uint64_t limit)
{
    UNWIND_OPAQUE(value);
    if (value > limit)
        value = limit;
    UNWIND_OPAQUE(value);
    return value;
}

/*
 * Finds the rule for a file offset in the chunk that starts at `words[first]`. Every index is
 * masked, which is what proves it safe to the BPF verifier, and the search does not branch on the
 * data, since the verifier would follow each of the 65,536 ways through.
 */
UNWIND_INLINE const struct unwind_rule *chunk_find_rule(const uint32_t *words, uint64_t mask,
                                                        uint64_t first, uint64_t row_count,
                                                        uint64_t file_offset)
{
    int64_t after = (int64_t)(((file_offset & (CHUNK_SIZE - 1)) + 1) << 16);
    uint64_t row = first;
    uint64_t left = row_count;

    for (int step = 0; step < CHUNK_SHIFT && left > 1; step++) {
        uint64_t half = left / 2;
        int64_t difference = (int64_t)words[(row + half) & mask] - after;

        UNWIND_OPAQUE(difference);
        uint64_t ones_if_before = (uint64_t)(difference >> 63);
        UNWIND_OPAQUE(ones_if_before);
        row += half & ones_if_before;
        left -= half;
    }

    uint64_t rule = words[row & mask] & 0xffff;
    return (const struct unwind_rule *)&words[(first + row_count + rule * RULE_WORDS) & mask];
}
