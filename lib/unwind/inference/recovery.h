/*
 * Unwinds through code that has no CFI. inference.h proposes a rule from the instructions, and the
 * rule is accepted only if the stack has a return address where the rule predicts. The file's
 * unwind_source remembers the rule, so the work is done once and BPF can then take the same step by
 * itself.
 */
#pragma once

#include "lib/unwind/snapshot.h"

/* Like snapshot_walk, but UNWIND_NEED_RULE means that it asks for a copy of generated code. */
enum unwind_status recovery_walk(const struct stack_snapshot *snapshot,
                                 const struct code_locator *locator, struct unwind_state *state,
                                 size_t frame_limit, struct frame_list *frames);
