/* Derives unwind rules from the Go runtime's own tables, which remain in a stripped binary. */
#pragma once

#include "lib/object/go_table.h"
#include "lib/unwind/rule.h"

/* Gives the rules of one function in order. */
struct go_rules {
    /* After go_rules_next: the rule, and the addresses that it holds for. */
    struct unwind_rule rule;
    uint64_t begin;
    uint64_t end;

    const struct go_function *function;
    struct go_values frame_sizes;
    bool is_outermost;
};

void go_rules_init(struct go_rules *rules, const struct go_table *table,
                   const struct go_function *function);
bool go_rules_next(struct go_rules *rules);

/* Each architecture's folder implements this. */
struct unwind_rule go_frame_rule(const struct go_function *function, int32_t frame_size);
