#include "lib/runtime/python/eval_frames.h"

#define FIRST_MINOR_WITH_TRAMPOLINES 12
#define FIRST_MINOR_WITH_JIT_ENTRY 15

/* Its return address, and a word that aligns the stack. */
#define TRAMPOLINE_FRAME_SIZE (2 * ARCH_WORD)

static bool is_in(const struct runtime_stacks *stacks, size_t index, const struct code_range *range)
{
    return code_range_holds(range, stacks->native[index].address - stacks->attachment->bias);
}

bool eval_frames_is_loop(const struct runtime_stacks *stacks, size_t index)
{
    const struct python_facts *python = eval_frames_facts(stacks);

    return is_in(stacks, index, &python->loop) || is_in(stacks, index, &python->cold_loop);
}

size_t eval_frames_count_loops(const struct runtime_stacks *stacks)
{
    size_t loops = 0;

    for (size_t i = 0; i < stacks->native_count; i++)
        loops += eval_frames_is_loop(stacks, i);
    return loops;
}

static bool is_in_interpreter(const struct runtime_stacks *stacks, size_t index)
{
    const struct mapping *mapping = runtime_stacks_mapping(stacks, index);

    return mapping && mapping->file && mapping->bias == stacks->attachment->bias;
}

/* Stripped, it is known only by lying between the eval loop and generated code. */
static bool is_jit_entry(const struct runtime_stacks *stacks, size_t index)
{
    const struct python_facts *python = eval_frames_facts(stacks);

    if (python->jit_entry.begin != python->jit_entry.end)
        return is_in(stacks, index, &python->jit_entry);
    return python->layout.minor_version >= FIRST_MINOR_WITH_JIT_ENTRY && index > 0 &&
           runtime_stacks_is_generated(stacks, index - 1) && is_in_interpreter(stacks, index);
}

size_t eval_frames_find_jit(const struct runtime_stacks *stacks, size_t loop)
{
    size_t index = loop;

    if (eval_frames_facts(stacks)->layout.minor_version < FIRST_MINOR_WITH_JIT)
        return loop;

    if (index > 0 && is_jit_entry(stacks, index - 1))
        index--;
    while (index > 0 && runtime_stacks_is_generated(stacks, index - 1))
        index--;
    return index;
}

/* Call it for the caller of an eval loop, or for a leaf. */
static bool is_trampoline(const struct runtime_stacks *stacks, size_t index)
{
    const struct unwind_frame *frame = &stacks->native[index];

    return eval_frames_facts(stacks)->layout.minor_version >= FIRST_MINOR_WITH_TRAMPOLINES &&
           index + 1 < stacks->native_count &&
           (uint64_t)(frame[1].stack_pointer - frame[0].stack_pointer) <= TRAMPOLINE_FRAME_SIZE &&
           runtime_stacks_is_generated(stacks, index);
}

void eval_frames_find_roles(const struct runtime_stacks *stacks, uint8_t *roles)
{
    bool has_trampolines = false;

    for (size_t i = 0; i < stacks->native_count; i++) {
        if (is_in(stacks, i, &eval_frames_facts(stacks)->wrapper))
            roles[i] |= NATIVE_REPLACED;
        if (!eval_frames_is_loop(stacks, i))
            continue;

        /* CPython's JIT names nothing in a perf map, so with one the code may be another's. */
        roles[i] |= NATIVE_LOOP;
        for (size_t j = stacks->has_perf_map ? i : eval_frames_find_jit(stacks, i); j <= i; j++)
            roles[j] |= NATIVE_REPLACED;

        if (i + 1 < stacks->native_count && is_trampoline(stacks, i + 1)) {
            roles[i + 1] |= NATIVE_REPLACED;
            has_trampolines = true;
        }
    }

    /* One that has yet to call the eval loop, or has come back from it. */
    if (has_trampolines && is_trampoline(stacks, 0) && is_in_interpreter(stacks, 1))
        roles[0] |= NATIVE_REPLACED;
}
