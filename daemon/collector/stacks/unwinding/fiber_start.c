#include "daemon/collector/stacks/unwinding/fiber_start.h"

#define FRAME_SIZE_LIMIT (1U << 20)

/* Whether the copy holds a page from the stack pointer on, with no address of code in it. */
static bool has_nothing_above(const struct stacks *stacks, uint64_t stack_pointer)
{
    const struct sample_record *record = &stacks->record;
    struct cursor copy = cursor_over(stacks->work.copy.items, stacks->work.copy.count);
    uint64_t first = stack_pointer - record->stack_address;

    for (uint64_t i = 0; i < ARCH_PAGE_SIZE; i += ARCH_WORD) {
        struct cursor place = cursor_at(copy, first + i);
        uint64_t word = cursor_u64(&place);
        if (place.failed)
            return false;

        bool is_readable = record->readable_pages >> (first + i) / ARCH_PAGE_SIZE % 64 & 1;
        if (is_readable && word != 0 && stacks_mapping(stacks, word))
            return false;
    }
    return true;
}

bool fiber_start_is_reached(const struct stacks *stacks)
{
    const struct unwind_state *state = &stacks->record.state;
    uint64_t stack_pointer = state->registers[ARCH_SP];

    if (state->pc != 0 || state->flags != 0 || stacks->user_frames.count == 0)
        return false;

    const struct unwind_frame *last = &stacks->user_frames.items[stacks->user_frames.count - 1];
    return !last->is_inferred && stack_pointer - last->stack_pointer <= FRAME_SIZE_LIMIT &&
           has_nothing_above(stacks, stack_pointer);
}
