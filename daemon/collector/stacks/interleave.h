/* Works out where each of a sample's Python frames belongs among its native ones. */
#pragma once

#include "daemon/collector/stacks/stacks.h"

/* One of the two is set. */
struct mixed_frame {
    const struct unwind_frame *native;
    const struct python_frame *python;
};

struct mixed_stack {
    VECTOR_FIELDS(struct mixed_frame);
};

/* Appends the frames leaf first. Python frames replace the native ones that run them. */
void interleave(const struct stacks *stacks, struct mixed_stack *stack);
