/* Works out where each of the runtimes' frames belongs among the native ones. */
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
