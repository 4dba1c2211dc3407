/*
 * Takes a walk through code that has no CFI. A rule is proposed from the instructions, and believed
 * only if the stack then shows a return address where it says. The source remembers it, so that the
 * work is done once and BPF can take the same step by itself.
 */
#pragma once

#include "lib/unwind/snapshot.h"

/* Like snapshot_walk, but UNWIND_NEED_RULE means that it asks for a copy of generated code. */
enum unwind_status recovery_walk(const struct stack_snapshot *snapshot,
                                 const struct code_locator *locator, struct unwind_state *state,
                                 size_t frame_limit, struct frame_list *frames);
