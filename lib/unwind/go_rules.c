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

bool go_rules_next(struct go_rules *rules)
{
    rules->begin = rules->frame_sizes.end;
    if (!go_values_next(&rules->frame_sizes))
        return false;

    rules->end = MINIMUM(rules->frame_sizes.end, rules->function->end);
    rules->rule = rules->is_outermost ? (struct unwind_rule){.kind = RULE_OUTERMOST}
                                      : go_frame_rule(rules->function, rules->frame_sizes.value);
    return true;
}
