/*
 * An attempt is the search for one frame's unwind rule. It checks each proposed rule against the
 * real stack.
 */
#pragma once

#include "lib/unwind/inference/inference.h"
#include "lib/unwind/snapshot.h"

struct attempt {
    const struct stack_snapshot *snapshot;
    const struct code_locator *locator;
    const struct unwind_state *state;
    struct unwind_source *source;
    /* The state's pc, as an address in the source. */
    uint64_t pc;

    /* A rule was proposed but this stack did not bear it out. Another stack may. */
    bool has_doubt;
    /* The stack or a file needed for judging was not at hand. */
    enum unwind_status lack;
};

/* A word of the stack, taken as a return address. */
struct caller {
    struct code_location location;
    /* ELF addresses: the word, and where the call before it goes, if that is known. */
    uint64_t address;
    uint64_t target;
};

bool attempt_is_return_address(const struct attempt *attempt, uint64_t word, struct caller *caller);

/* Whether a step by the rule comes to a return address. */
bool attempt_bears_out(struct attempt *attempt, const struct unwind_rule *rule);

/* Accepts the rules that the attempt bears out. */
struct rule_judge attempt_judge(struct attempt *attempt);
