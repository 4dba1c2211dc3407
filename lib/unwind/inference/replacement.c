#include "lib/unwind/inference/replacement.h"

#define FRAME_SIZE_LIMIT (64U << 10)

/* `place` is where the frame has saved its caller's frame pointer. */
static struct unwind_rule rule_for_place(const struct attempt *attempt, uint64_t place)
{
    struct unwind_rule rule = {RULE_OFFSET, RULE_INFERRED, ARCH_SP, .return_at = -1};

    rule.offset = (int32_t)(place + 2ULL * ARCH_WORD - attempt->state->registers[ARCH_SP]);
    for (size_t slot = 0; slot < ARCH_SAVED_COUNT; slot++)
        rule.saved[slot] = slot == ARCH_FP_SLOT ? -2 : RULE_LOST;
    return rule;
}

bool replacement_find_rule(struct attempt *attempt, struct unwind_rule *rule)
{
    uint64_t sp = attempt->state->registers[ARCH_SP];
    uint64_t fp = attempt_judge(attempt).registers[ARCH_FP];
    uint64_t word;

    /* The runtime is still compiling the new version, so the frame pointer is the old one's own. */
    if (!(attempt->state->flags & UNWIND_GUESSED)) {
        *rule = rule_for_place(attempt, fp);
        return fp - sp < FRAME_SIZE_LIMIT && attempt_bears_out(attempt, rule);
    }

    for (uint64_t place = sp;
         place < sp + FRAME_SIZE_LIMIT && !snapshot_read(attempt->snapshot, place, &word);
         place += ARCH_WORD) {
        *rule = rule_for_place(attempt, place);
        if (word == fp && attempt_bears_out(attempt, rule))
            return true;
    }
    return false;
}
