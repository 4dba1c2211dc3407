#include "lib/unwind/go_rules.h"

/* Go preserves no register but the frame pointer, which lies just below the return address. */
struct unwind_rule go_frame_rule(const struct go_function *function, int32_t frame_size)
{
    struct unwind_rule rule = {RULE_OFFSET, .base = ARCH_SP, .return_at = -1};

    for (size_t slot = 0; slot < ARCH_SAVED_COUNT; slot++)
        rule.saved[slot] = RULE_LOST;
    rule.offset = (int32_t)((uint32_t)frame_size + ARCH_WORD);
    rule.saved[ARCH_FP_SLOT] = frame_size > 0 ? -2 : RULE_SAME;
    if (!(function->flags & GO_FLAG_WRITES_SP))
        return rule;

    /*
     * It may be on another stack, and only the frame pointer leads back. If it has made no frame of
     * its own, that is its caller's, and the step passes over the caller.
     */
    rule.flags = frame_size > 0 ? 0 : RULE_INFERRED;
    rule.base = ARCH_FP;
    rule.offset = 2 * ARCH_WORD;
    rule.saved[ARCH_FP_SLOT] = -2;
    return rule;
}
