/*
 * Recognises the outermost frame of a stack where no CFI says that it is one. The inspector follows
 * instructions for this, which would cost the shim too much. Any thread may call these functions.
 */
#pragma once

#include "lib/unwind/rule.h"
#include "lib/unwind/state.h"

/* For code with no CFI: an entry stub, or where a fiber's first function returns to. */
bool roots_find_rule(uint64_t return_address, struct unwind_rule *rule);

/* The last answer of roots_is_fiber_start, which is slow to find. It starts zeroed. */
struct fiber_verdict {
    uint64_t address;
    bool is_start;
};

/*
 * Call with the state after a step from `frame`, on a stack that is not the thread's own. Many
 * libraries give a fiber's first function a return address of 0, but so does a damaged stack.
 */
bool roots_is_fiber_start(struct fiber_verdict *last, const struct unwind_state *state,
                          const struct unwind_frame *frame);
