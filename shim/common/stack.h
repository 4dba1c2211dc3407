/* Finds the part of a thread's own stack that a walk may read directly. Each shim defines how. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* One thread's. A zeroed one is ready. */
struct own_stack {
    bool is_sought;
    /* How low it may go, how low it is known to be mapped, and its end. */
    uint64_t limit;
    uint64_t reached;
    uint64_t end;
};

/* How much of the thread's own stack lies above `sp`: none if it is running on another. */
uint64_t stack_measure_live(struct own_stack *stack, uint64_t sp);
