/*
 * Infers an unwind rule for code that has no CFI, from its instructions alone. The rule may be
 * wrong, because the instructions do not show which calls return, so recovery.h checks it against a
 * real stack. All addresses here are ELF addresses.
 */
#pragma once

#include "lib/unwind/source.h"

/* A real stack to hold rules against. */
struct rule_judge {
    /* Its registers, or 0 where unknown. */
    uint64_t registers[ARCH_REGISTER_COUNT];
    bool (*accepts)(void *context, const struct unwind_rule *rule);
    void *context;
};

/*
 * Follows the code from `pc` to where it returns, and offers the rule that each way there implies
 * until one is accepted.
 */
bool inference_from_epilogue(struct unwind_source *source, uint64_t pc, bool follows_call,
                             const struct rule_judge *judge, struct unwind_rule *rule);

/* Follows the code from a function's entry, and gives the rule if it comes to `pc`. */
bool inference_from_prologue(struct unwind_source *source, uint64_t entry, uint64_t pc,
                             struct unwind_rule *rule);

/* Whether the code from a function's entry comes to `pc` with a frame pointer of its own. */
bool inference_sets_frame_pointer(const struct unwind_source *source, uint64_t entry, uint64_t pc);

/* Whether the code at a return address does nothing but end its thread. */
bool inference_ends_thread(const struct unwind_source *source, uint64_t pc);

/* Whether every way on from `pc` soon comes to a trap, or to the end of a function with CFI. */
bool inference_never_returns(const struct unwind_source *source, uint64_t pc);

/*
 * Whether the code from `pc` on reads a local through the frame pointer that it has now. Code that
 * keeps none never uses its caller's.
 */
bool inference_uses_frame_pointer(const struct unwind_source *source, uint64_t pc);

/* Has the source use the rule at `pc`, and at every instruction from there on that it also fits. */
void inference_spread(struct unwind_source *source, uint64_t pc, const struct unwind_rule *rule);
