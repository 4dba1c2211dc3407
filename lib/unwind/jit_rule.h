/*
 * Finds the rule for a frame in the code of an interpreter's JIT, from its loop_hints. Like
 * walker.h, it is compiled into BPF and the inspector.
 */
#pragma once

#include "lib/unwind/loop_hints.h"
#include "lib/unwind/walker.h"

/* Makes one of the hints' tries. Returns false when there is no need for another. */
UNWIND_INLINE bool jit_rule_try(struct walker_host *host, const struct unwind_state *state,
                                const struct loop_hints *hints, uint32_t number,
                                struct unwind_rule *rule)
{
    uint64_t sp = state->registers[ARCH_SP];
    uint64_t base = 0;
    uint64_t word = 0;
    int32_t offset = (int32_t)((uint32_t)hints->jit_rule.offset + number * hints->jit_stride);

    if (number >= hints->jit_tries || walker_get_register(host, state, hints->jit_rule.base, &base))
        return false;

    uint64_t place = walker_words_from(base + (uint64_t)(int64_t)offset, hints->jit_rule.return_at);
    if (place < sp || walker_read(host, place, &word))
        return false;
    if (!loop_hints_calls_jit(hints, word, number))
        return true;

    /* A JIT that has been told to keep a frame pointer has frames of another shape. */
    if (hints->jit_rule.saved[ARCH_FP_SLOT] == RULE_SAME &&
        !walker_get_register(host, state, ARCH_FP, &word) && word >= sp && word < place)
        return false;

    *rule = hints->jit_rule;
    rule->kind = RULE_OFFSET;
    rule->offset = offset;
    return false;
}
