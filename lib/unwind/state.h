/*
 * The state of a walk (walker.h) between frames. BPF passes it to the inspector, so it is plain
 * data.
 */
#pragma once

#include "lib/arch/arch.h"

#define UNWIND_FRAME_LIMIT 1024

enum unwind_status {
    UNWIND_CONTINUE,
    UNWIND_WHOLE,

    /* The current frame is not yet recorded, and the walk can be taken up again. */
    UNWIND_NEED_MAPPING,
    UNWIND_NEED_RULE,

    /* The walk is over, short of the entry point. */
    UNWIND_NO_INFO,
    UNWIND_BAD_INFO,
    UNWIND_UNREADABLE,
    UNWIND_BEYOND_COPY,
    UNWIND_FILE_UNAVAILABLE,
    UNWIND_TOO_DEEP,
    /* A runtime's stepper could not find the caller of one of its frames. */
    UNWIND_BAD_FRAME,
    UNWIND_STATUS_COUNT,
};

enum unwind_flag {
    /* The program counter is the next instruction to run, not a return address. */
    UNWIND_INTERRUPTED = 1,
    /* The last step followed a frame pointer. */
    UNWIND_GUESSED = 2,
    /* This and those above it are for a runtime's stepper, to pass from one step to the next. */
    UNWIND_RUNTIME_FLAG = 4,
};

struct unwind_state {
    uint64_t registers[ARCH_REGISTER_COUNT];
    uint64_t pc;
    /* A bit for each register whose value in this frame is known. */
    uint16_t known;
    /*
     * A bit for each known register that holds the address where it was saved. Few saved registers
     * are ever needed, so none is read until it is.
     */
    uint16_t spilled;
    uint32_t flags;
};

struct unwind_frame {
    /* The instruction that was running: for a caller, the last byte of its call. */
    uint64_t address;
    uint64_t stack_pointer : 62;
    /* It is a runtime's, and the next of the stack's stepped frames stands for it. */
    uint64_t is_stepped : 1;
    /* The link from this frame to its caller was deduced. */
    uint64_t is_inferred : 1;
};

/* Starts a walk, given that `registers` have been filled. */
UNWIND_INLINE void unwind_state_start(struct unwind_state *state, uint64_t pc)
{
    state->pc = pc;
    state->known = UINT16_MAX;
    state->spilled = 0;
    state->flags = UNWIND_INTERRUPTED;
}

/* A return address may be the first byte of another function, so look one byte before it. */
UNWIND_INLINE uint64_t unwind_state_address(const struct unwind_state *state)
{
    return state->pc - (~state->flags & UNWIND_INTERRUPTED);
}

UNWIND_INLINE bool unwind_can_resume(uint32_t status)
{
    return status == UNWIND_NEED_MAPPING || status == UNWIND_NEED_RULE;
}
