/*
 * The native stack unwinder. A walk unwinds one stack, and each step moves from a frame to its
 * caller. The same source is compiled into BPF, the inspector and the GPU shim.
 *
 * The file that includes this must define `struct walker_host`, walker_read and walker_find_rule.
 * Both functions return UNWIND_CONTINUE, or the status with which the walk is to stop.
 */
#pragma once

#include "lib/unwind/rule.h"
#include "lib/unwind/state.h"

/* A frame pointer further than this above the stack pointer is taken for some other value. */
#define WALKER_FRAME_POINTER_REACH (1U << 20)

struct walker_host;

static enum unwind_status walker_read(struct walker_host *host, uint64_t address, uint64_t *value);
static enum unwind_status walker_find_rule(struct walker_host *host, uint64_t address,
                                           struct unwind_rule *rule);

UNWIND_INLINE enum unwind_status walker_get_register(struct walker_host *host,
                                                     const struct unwind_state *state,
                                                     uint64_t number, uint64_t *value)
{
    UNWIND_OPAQUE(number);
    number &= ARCH_REGISTER_COUNT - 1;

    *value = state->registers[number];
    if (!(state->known >> number & 1))
        return UNWIND_NO_INFO;
    return state->spilled >> number & 1 ? walker_read(host, *value, value) : UNWIND_CONTINUE;
}

/* Reads a register if it is spilled, so that the walk no longer needs the frame that saved it. */
UNWIND_INLINE void walker_settle(struct walker_host *host, struct unwind_state *state,
                                 uint64_t number)
{
    UNWIND_OPAQUE(number);
    number &= ARCH_REGISTER_COUNT - 1;

    if (walker_get_register(host, state, number, &state->registers[number]))
        state->known &= ~(1U << number);
    state->spilled &= ~(1U << number);
}

UNWIND_INLINE void walker_spill(struct unwind_state *state, uint32_t number, uint64_t address)
{
    state->registers[number] = address;
    state->known |= 1U << number;
    state->spilled |= 1U << number;
}

/* Ends a step. Registers outside `kept` were not preserved. */
UNWIND_INLINE void walker_enter_caller(struct unwind_state *state, uint64_t pc, uint64_t cfa,
                                       uint32_t kept, uint32_t flags)
{
    state->pc = pc;
    state->registers[ARCH_SP] = cfa;
    state->known = (state->known & kept) | 1U << ARCH_SP;
    state->spilled &= kept & ~(1U << ARCH_SP);
    state->flags = flags;
}

UNWIND_INLINE enum unwind_status walker_find_cfa(struct walker_host *host,
                                                 const struct unwind_state *state,
                                                 const struct unwind_rule *rule, uint64_t *cfa)
{
    enum unwind_status status = walker_get_register(host, state, rule->base, cfa);

    *cfa += (uint64_t)(int64_t)rule->offset;
    if (status || rule->kind != RULE_INDIRECT)
        return status;

    status = walker_read(host, *cfa, cfa);
    if (!status && (rule->flags & RULE_TWICE))
        status = walker_read(host, *cfa, cfa);
    *cfa += (uint64_t)(int64_t)rule->addend;
    return status;
}

UNWIND_INLINE uint64_t walker_words_from(uint64_t origin, int16_t words)
{
    return origin + (uint64_t)((int64_t)words * ARCH_WORD);
}

UNWIND_INLINE enum unwind_status walker_apply_rule(struct walker_host *host,
                                                   struct unwind_state *state,
                                                   const struct unwind_rule *rule)
{
    uint64_t cfa = 0;
    uint64_t pc = 0;
    enum unwind_status status = walker_find_cfa(host, state, rule, &cfa);
    if (status)
        return status;

    if (rule->flags & RULE_RETURN_IN_REGISTER)
        status = walker_get_register(host, state, (uint16_t)rule->return_at, &pc);
    else
        status = walker_read(host, walker_words_from(cfa, rule->return_at), &pc);

    uint64_t origin = cfa;
    if (!status && rule->saved_from_register)
        status = walker_get_register(host, state,
                                     rule->flags & RULE_SAVED_FROM_SP ? ARCH_SP : ARCH_FP, &origin);
    if (status)
        return status;
    if (cfa == state->registers[ARCH_SP] && pc == state->pc)
        return UNWIND_BAD_INFO;

    for (uint32_t slot = 0; slot < ARCH_SAVED_COUNT; slot++) {
        uint32_t number = arch_saved_register(slot);
        uint64_t from = rule->saved_from_register >> slot & 1 ? origin : cfa;

        if (rule->saved[slot] == RULE_LOST)
            state->known &= ~(1U << number);
        else if (rule->saved[slot] != RULE_SAME)
            walker_spill(state, number, walker_words_from(from, rule->saved[slot]));
    }

    walker_enter_caller(state, pc, cfa, ARCH_SAVED_MASK, 0);
    return UNWIND_CONTINUE;
}

UNWIND_INLINE enum unwind_status walker_leave_signal(struct walker_host *host,
                                                     struct unwind_state *state)
{
    uint64_t context = state->registers[ARCH_SP];
    uint64_t sp = 0;
    uint64_t pc = 0;

    enum unwind_status status = walker_read(host, context + arch_signal_offset(ARCH_SP), &sp);
    if (!status)
        status = walker_read(host, context + arch_signal_offset(ARCH_PC), &pc);
    if (status)
        return status;

    for (uint32_t number = 0; number < ARCH_REGISTER_COUNT; number++)
        walker_spill(state, number, context + arch_signal_offset(number));
    walker_enter_caller(state, pc, sp, UINT16_MAX, UNWIND_INTERRUPTED);
    return UNWIND_CONTINUE;
}

UNWIND_INLINE enum unwind_status walker_follow_frame_pointer(struct walker_host *host,
                                                             struct unwind_state *state)
{
    uint64_t fp = 0;
    uint64_t pc = 0;

    if (walker_get_register(host, state, ARCH_FP, &fp) || fp % ARCH_WORD != 0 ||
        fp - state->registers[ARCH_SP] > WALKER_FRAME_POINTER_REACH ||
        walker_read(host, fp + ARCH_WORD, &pc))
        return UNWIND_NO_INFO;

    walker_spill(state, ARCH_FP, fp);
    walker_enter_caller(state, pc, walker_words_from(fp, 2), 1U << ARCH_FP, UNWIND_GUESSED);
    return UNWIND_CONTINUE;
}

/*
 * Describes the current frame and moves on to its caller. `*frame` counts unless the result is one
 * that unwind_can_resume, in which case the state is unchanged. `*rule` is room to work in.
 */
UNWIND_INLINE enum unwind_status walker_step(struct walker_host *host, struct unwind_state *state,
                                             struct unwind_rule *rule, struct unwind_frame *frame)
{
    *frame = (struct unwind_frame){unwind_state_address(state), state->registers[ARCH_SP]};

    enum unwind_status status = walker_find_rule(host, frame->address, rule);
    if (status)
        return status;

    frame->is_inferred = !!(rule->flags & RULE_INFERRED);
    switch (rule->kind) {
    case RULE_OFFSET:
    case RULE_INDIRECT:
        return walker_apply_rule(host, state, rule);
    case RULE_SIGNAL:
        /* No call led here: the kernel made the trampoline's first byte the return address. */
        frame->address = state->pc;
        return walker_leave_signal(host, state);
    case RULE_FRAME_POINTER:
        return walker_follow_frame_pointer(host, state);
    case RULE_OUTERMOST:
        if (rule->flags & RULE_NOT_CALLED)
            frame->address = state->pc;
        return UNWIND_WHOLE;
    case RULE_NONE:
    case RULE_GENERAL:
        return UNWIND_NEED_RULE;
    default:
        return UNWIND_BAD_INFO;
    }
}
