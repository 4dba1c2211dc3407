/* The frame of YJIT's x86-64 code. */
#pragma once

#include "lib/unwind/rule.h"

/* Its entry pushes three registers, and calls between its methods push nothing. */
static inline struct unwind_rule ruby_jit_rule(void)
{
    return (struct unwind_rule){RULE_OFFSET, .base = ARCH_SP, .offset = ARCH_CALL_PUSH_SIZE,
                                .return_at = -1,
                                .saved = {-4, RULE_SAME, -3, -2, RULE_SAME, RULE_SAME}};
}
