/*
 * What a stepper works with. A runtime's stepper is one header, compiled for BPF and for the
 * unwinder, which defines this function:
 *
 *     UNWIND_INLINE enum unwind_status PREFIX_step(struct step *step);
 *
 * It describes the frame that `step->state` stands at, moves the state to the caller, and returns
 * UNWIND_CONTINUE. It returns UNWIND_NEED_RULE, with the state unchanged, to leave the frame to the
 * native rules. Any other status ends the walk after this frame: UNWIND_BAD_FRAME if the caller
 * cannot be found, or whatever a read of the stack has returned.
 *
 * In BPF the step lies in map memory, and the BPF stack is short, so keep large values in `room`.
 */
#pragma once

#include "lib/runtime/stepper.h"
#include "lib/unwind/rule.h"

#define STEP_ROOM_WORDS 160

/*
 * For a function with several callers, or with a loop. It takes at most five arguments. The BPF
 * stack has room for these and STEP_LOOP to nest only three deep.
 */
#ifdef __bpf__
#define STEP_SUBROUTINE static __attribute__((noinline))
#else
#define STEP_SUBROUTINE static inline
#endif

/*
 * STEP_LOOP calls a function that STEP_LOOP_BODY has begun, until that returns true or has run
 * `limit` times. The BPF verifier then checks the body once, instead of once for each turn.
 */
#ifdef __bpf__
#define STEP_LOOP_BODY(name) \
    UNWIND_INLINE bool name(struct step *step); \
    static long name##_turn(uint32_t turn, struct step **step) \
    { \
        return name(*step) ? 1 : 0; \
    } \
    UNWIND_INLINE bool name(struct step *step)
#define STEP_LOOP(step, name, limit) bpf_loop(limit, name##_turn, &(struct step *){step}, 0)
#else
#define STEP_LOOP_BODY(name) static inline bool name(struct step *step)
#define STEP_LOOP(step, name, limit) for (int turn = 0; turn < (limit) && !name(step); turn++)
#endif

struct step {
    struct runtime_stepper stepper;
    struct unwind_state state;
    /* The frame's offset in the runtime's file, or 0 if its code is anonymous. */
    uint64_t file_offset;

    /* The results, which begin as 0. Unless `is_stepped` is set, the native frame is shown. */
    struct stepped_frame frame;
    bool is_stepped;
    /* The link to the caller is a guess. */
    bool is_inferred;

    /* The stack is a copy, and the thread may have run on since. Other memory may have changed. */
    bool is_late;
    /* It is late, but the thread is blocked, and its stack is used only if it stays so. */
    bool is_stopped;
    /* The stepper's own. The first word is 0 when a walk begins, and the rest is not cleared. */
    uint64_t room[STEP_ROOM_WORDS];
};

/*
 * The host defines these two. The first reads a word of the stack as it was at the sample, and
 * returns UNWIND_CONTINUE or the status to stop with. The second reads any memory of the process as
 * it is now. It returns whether all could be read, and if not, it zeroes the destination.
 */
static enum unwind_status step_read_stack(struct step *step, uint64_t address, uint64_t *value);
UNWIND_INLINE bool step_read(struct step *step, void *destination, uint64_t size, uint64_t address);

/* For the host. Prepares the step, if the stepper takes the frame's code. */
UNWIND_INLINE bool step_begin(struct step *step, const struct unwind_state *state,
                              bool is_anonymous, uint32_t file, uint64_t bias)
{
    uint64_t offset = unwind_state_address(state) - bias;

    if (!stepper_claims(&step->stepper, is_anonymous, file, offset))
        return false;

    step->state = *state;
    step->file_offset = is_anonymous ? 0 : offset;
    step->frame = (struct stepped_frame){0};
    step->is_stepped = false;
    step->is_inferred = false;
    return true;
}

/* For the host. Takes the results of a step that has not returned UNWIND_NEED_RULE. */
UNWIND_INLINE void step_end(const struct step *step, struct unwind_state *state,
                            struct unwind_frame *frame)
{
    *frame = (struct unwind_frame){unwind_state_address(state), state->registers[ARCH_SP],
                                   step->is_stepped, step->is_inferred};
    *state = step->state;
}

/* 0 if it cannot be read. */
UNWIND_INLINE uint64_t step_read_word(struct step *step, uint64_t address)
{
    uint64_t word;

    step_read(step, &word, sizeof(word), address);
    return word;
}

/* 0 if it cannot be read. */
UNWIND_INLINE uint64_t step_stack_word(struct step *step, uint64_t address)
{
    uint64_t word = 0;

    return step_read_stack(step, address, &word) ? 0 : word;
}

/* A register's value in the current frame, or 0 if it is not known. */
UNWIND_INLINE uint64_t step_register(struct step *step, uint32_t number)
{
    uint64_t value = step->state.registers[number];

    if (!(step->state.known >> number & 1))
        return 0;
    return step->state.spilled >> number & 1 ? step_stack_word(step, value) : value;
}

/* The frame was interrupted rather than making a call, so it may be half built. */
UNWIND_INLINE bool step_is_leaf(const struct step *step)
{
    return step->state.flags & UNWIND_INTERRUPTED;
}

/* Has the runtime's reader describe this frame. */
UNWIND_INLINE void step_show(struct step *step, struct stepped_frame frame)
{
    step->frame = frame;
    step->is_stepped = true;
}

UNWIND_INLINE void step_hide(struct step *step)
{
    step_show(step, (struct stepped_frame){0});
}

/* Ends a step. `kept` has a bit for each further register that the caller still has. */
UNWIND_INLINE enum unwind_status step_to_caller(struct step *step, uint64_t pc, uint64_t sp,
                                                uint64_t fp, uint32_t kept)
{
    struct unwind_state *state = &step->state;

    state->pc = pc;
    state->registers[ARCH_SP] = sp;
    state->registers[ARCH_FP] = fp;
    state->known = (uint16_t)((state->known & kept) | 1U << ARCH_SP | 1U << ARCH_FP);
    state->spilled &= (uint16_t)(kept & ~(1U << ARCH_SP | 1U << ARCH_FP));
    state->flags = 0;
    return UNWIND_CONTINUE;
}

/* After step_to_caller: one of the caller's registers was saved at this place on the stack. */
UNWIND_INLINE void step_restore(struct step *step, uint32_t number, uint64_t address)
{
    step->state.registers[number] = address;
    step->state.known |= (uint16_t)(1U << number);
    step->state.spilled |= (uint16_t)(1U << number);
}
