#include "lib/unwind/go_rules.h"

void go_rules_init(struct go_rules *rules, const struct go_table *table,
                   const struct go_function *function)
{
    *rules = (struct go_rules){
        .function = function,
        .frame_sizes = go_values_at(table, function, function->frame_sizes),
    };

    /*
     * The scheduler's stack begins at these. The goroutine that they left may be running on another
     * thread by now, so the frame pointer that still leads to it must not be followed.
     */
    rules->is_outermost = (function->flags & GO_FLAG_TOP_FRAME) ||
                          strcmp(function->name, "runtime.mcall") == 0 ||
                          strcmp(function->name, "runtime.morestack") == 0;
}

/* Go preserves no register but the frame pointer, which lies just below the return address. */
static struct unwind_rule rule_for(const struct go_function *function, int32_t frame_size)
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

bool go_rules_next(struct go_rules *rules)
{
    rules->begin = rules->frame_sizes.end;
    if (!go_values_next(&rules->frame_sizes))
        return false;

    rules->end = MINIMUM(rules->frame_sizes.end, rules->function->end);
    rules->rule = rules->is_outermost ? (struct unwind_rule){.kind = RULE_OUTERMOST}
                                      : rule_for(rules->function, rules->frame_sizes.value);
    return true;
}
