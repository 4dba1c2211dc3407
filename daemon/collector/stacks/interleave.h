/* Merges the frames of language runtimes with the native frames, into one stack in call order. */
#pragma once

#include "daemon/collector/stacks/stacks.h"

/* The first is set, or else the other two. */
struct mixed_frame {
    const struct unwind_frame *native;
    const struct runtime_frame *managed;
    enum runtime_id runtime;
};

struct mixed_stack {
    VECTOR_FIELDS(struct mixed_frame);
};

/* Appends the frames leaf first. A runtime's frames replace the native ones that run them. */
void interleave(const struct stacks *stacks, struct mixed_stack *stack);
