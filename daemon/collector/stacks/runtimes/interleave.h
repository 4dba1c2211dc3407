/* Merges the frames of language runtimes with the native frames, into one stack in call order. */
#pragma once

#include "daemon/collector/stacks/stacks.h"

/* It is a native frame, a frame of a runtime's chain, or a native frame and its stepped frame. */
struct mixed_frame {
    const struct unwind_frame *native;
    const struct runtime_frame *managed;
    enum runtime_id runtime;
    const struct stepped_frame *stepped;
};

struct mixed_stack {
    VECTOR_FIELDS(struct mixed_frame);
};

/* Appends the frames leaf first. A runtime's frames replace the native ones that run them. */
void interleave(const struct stacks *stacks, struct mixed_stack *stack);
