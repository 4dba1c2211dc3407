#include "lib/runtime/python/eval_frames.h"

#define FIRST_MINOR_WITH_TRAMPOLINES 12
#define FIRST_MINOR_WITH_JIT 13
#define FIRST_MINOR_WITH_JIT_ENTRY 15

/* Its return address, and a word that aligns the stack. */
#define TRAMPOLINE_FRAME_SIZE (2 * ARCH_WORD)

static bool is_in(const struct stacks *stacks, size_t index, const struct python_range *range)
{
    return python_range_holds(range, stacks->user_frames.items[index].address -
                                         stacks->process->python.bias);
}

bool eval_frames_is_loop(const struct stacks *stacks, size_t index)
{
    const struct process_python *python = &stacks->process->python;

    return is_in(stacks, index, &python->loop) || is_in(stacks, index, &python->cold_loop);
}

size_t eval_frames_count_loops(const struct stacks *stacks)
{
    size_t loops = 0;

    for (size_t i = 0; i < stacks->user_frames.count; i++)
        loops += eval_frames_is_loop(stacks, i);
    return loops;
}

bool eval_frames_holds(const struct stacks *stacks, size_t index, uint64_t anchor)
{
    const struct unwind_frame *frame = &stacks->user_frames.items[index];

    return index + 1 < stacks->user_frames.count && anchor >= frame[0].stack_pointer &&
           anchor < frame[1].stack_pointer;
}

bool eval_frames_is_generated(const struct stacks *stacks, size_t index)
{
    const struct mapping *mapping =
        stacks_mapping(stacks, stacks->user_frames.items[index].address);

    return mapping && !mapping->file;
}

static bool is_in_interpreter(const struct stacks *stacks, size_t index)
{
    const struct mapping *mapping =
        stacks_mapping(stacks, stacks->user_frames.items[index].address);

    return mapping && mapping->file && mapping->bias == stacks->process->python.bias;
}

/* Stripped, it is known only by lying between the eval loop and generated code. */
static bool is_jit_entry(const struct stacks *stacks, size_t index)
{
    const struct process_python *python = &stacks->process->python;

    if (python->jit_entry.begin != python->jit_entry.end)
        return is_in(stacks, index, &python->jit_entry);
    return python->minor_version >= FIRST_MINOR_WITH_JIT_ENTRY && index > 0 &&
           eval_frames_is_generated(stacks, index - 1) && is_in_interpreter(stacks, index);
}

size_t eval_frames_find_jit(const struct stacks *stacks, size_t loop)
{
    size_t index = loop;

    if (stacks->process->python.minor_version < FIRST_MINOR_WITH_JIT)
        return loop;

    if (index > 0 && is_jit_entry(stacks, index - 1))
        index--;
    while (index > 0 && eval_frames_is_generated(stacks, index - 1))
        index--;
    return index;
}

/* Call it for the caller of an eval loop, or for a leaf. */
static bool is_trampoline(const struct stacks *stacks, size_t index)
{
    const struct unwind_frame *frame = &stacks->user_frames.items[index];

    return stacks->process->python.minor_version >= FIRST_MINOR_WITH_TRAMPOLINES &&
           index + 1 < stacks->user_frames.count &&
           (uint64_t)(frame[1].stack_pointer - frame[0].stack_pointer) <= TRAMPOLINE_FRAME_SIZE &&
           eval_frames_is_generated(stacks, index);
}

void eval_frames_mark_replaced(const struct stacks *stacks, bool *is_replaced)
{
    bool has_trampolines = false;

    for (size_t i = 0; i < stacks->user_frames.count; i++) {
        is_replaced[i] |= is_in(stacks, i, &stacks->process->python.wrapper);
        if (!eval_frames_is_loop(stacks, i))
            continue;

        /* CPython's JIT names nothing in a perf map, so with one the code may be another's. */
        size_t first = stacks->process->perf_map ? i : eval_frames_find_jit(stacks, i);
        memset(&is_replaced[first], true, i + 1 - first);

        if (i + 1 < stacks->user_frames.count && is_trampoline(stacks, i + 1))
            has_trampolines = is_replaced[i + 1] = true;
    }

    /* One that has yet to call the eval loop, or has come back from it. */
    if (has_trampolines && is_trampoline(stacks, 0) && is_in_interpreter(stacks, 1))
        is_replaced[0] = true;
}
