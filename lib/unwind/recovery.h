/*
 * Takes a walk through code that has no CFI. A rule is proposed from the instructions, and believed
 * only if the stack then shows a return address where it says. The source remembers it, so that the
 * work is done once and BPF can take the same step by itself.
 */
#pragma once

#include "lib/unwind/snapshot.h"

/* Like snapshot_walk, but never stops with UNWIND_NEED_RULE. */
enum unwind_status recovery_walk(const struct stack_snapshot *snapshot,
                                 const struct code_locator *locator, struct unwind_state *state,
                                 size_t frame_limit, struct frame_list *frames);

/* A copy of the code around a sample's program counter. */
struct code_snapshot {
    uint64_t address;
    struct cursor bytes;
};

/* Takes the first step of a walk, in code that has no file, and teaches `memory` the rule. */
enum unwind_status recovery_step_jit(const struct stack_snapshot *snapshot,
                                     const struct code_locator *locator,
                                     const struct code_snapshot *code, struct unwind_source *memory,
                                     struct unwind_state *state, struct frame_list *frames);
