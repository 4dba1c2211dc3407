/* Hosts the steppers (lib/runtime/step.h) in BPF. */
#pragma once

#include "bpf/runtime/space.h"
#include "bpf/stack_block.h"
#include "lib/runtime/step.h"

/* By mark. A process has an entry once its runtime has been surveyed. */
struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __uint(max_entries, RUNTIME_PROCESS_LIMIT);
    __type(key, uint64_t);
    __type(value, struct runtime_stepper);
} steppers SEC(".maps");

/* The native walk is over before any chain is walked, so it borrows the runtime_space. */
struct stepping_space {
    struct stepped_frame frames[UNWIND_FRAME_LIMIT];
    struct step step;
    /* It comes straight after the step, where step_read_stack finds it. */
    struct stack_block block;
    uint64_t key;
};

ASSERT_FITS_RUNTIME_SPACE(struct stepping_space);
_Static_assert(sizeof(struct stepped_frame) == sizeof(struct runtime_frame),
               "a chain's frames follow the stepped ones in one array");

static __noinline enum unwind_status step_read_stack(struct step *step, uint64_t address,
                                                     uint64_t *value)
{
    struct stack_block *block = (struct stack_block *)(step + 1);

    return stack_block_has(block, address) ? stack_block_take(block, address, value)
                                           : stack_block_fetch(block, address, value);
}

UNWIND_INLINE bool step_read(struct step *step, void *destination, uint64_t size, uint64_t address)
{
    return !bpf_probe_read_user(destination, size, (void *)address);
}

#define STEPPER_DECLARATION(X, ID, prefix, ...) \
    static __noinline enum unwind_status take_##prefix##_step(struct step *step);
STEPPED_RUNTIMES(STEPPER_DECLARATION, )

/* Each runtime's folder has one. The verifier would check a global one even if it was not needed.
 */
#define DEFINE_STEPPER(prefix) \
    static __noinline enum unwind_status take_##prefix##_step(struct step *step) \
    { \
        return prefix##_step(step); \
    }

#define STEP_IF_OWN(X, ID, prefix, ...) \
    if ((settings.steppers & 1U << RUNTIME_##ID) && step->stepper.runtime == RUNTIME_##ID) \
        return take_##prefix##_step(step);

static __always_inline enum unwind_status take_runtime_step(struct step *step)
{
    STEPPED_RUNTIMES(STEP_IF_OWN, )
    return UNWIND_NEED_RULE;
}

/* Returns false if the process's runtime has yet to be surveyed, or its stepper to be loaded. */
static __noinline bool begin_stepping(uint32_t context, const uint64_t *mark)
{
    const struct runtime_stepper *stepper = bpf_map_lookup_elem(&steppers, mark);
    struct stepping_space *space = bpf_map_lookup_elem(&runtime_space, &context);
    if (!stepper || !space || !(settings.steppers >> (stepper->runtime & 31) & 1))
        return false;

    space->step.stepper = *stepper;
    space->step.is_late = false;
    space->step.room[0] = 0;
    stack_block_clear(&space->block);

    /* The kernel reuses a replaced entry's memory at once. */
    return *(const volatile uint64_t *)&stepper->mark == *mark;
}
