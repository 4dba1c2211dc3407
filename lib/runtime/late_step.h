/* Hosts a stepper (step.h) in the unwinder, over a copy of the stack and the process's memory. */
#pragma once

#include "lib/runtime/remote.h"
#include "lib/runtime/step.h"
#include "lib/unwind/snapshot.h"

struct late_step {
    struct step step;
    const struct stack_snapshot *stack;
    struct remote *remote;
};

static inline enum unwind_status step_read_stack(struct step *step, uint64_t address,
                                                 uint64_t *value)
{
    return snapshot_read(((struct late_step *)step)->stack, address, value);
}

UNWIND_INLINE bool step_read(struct step *step, void *destination, uint64_t size, uint64_t address)
{
    return remote_read(((struct late_step *)step)->remote, destination, size, address);
}
