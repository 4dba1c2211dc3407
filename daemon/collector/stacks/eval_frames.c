#include "daemon/collector/stacks/eval_frames.h"

#define FIRST_MINOR_WITH_TRAMPOLINES 12
#define FIRST_MINOR_WITH_JIT 13
#define FIRST_MINOR_WITH_JIT_ENTRY 15

/* Its return address, and a word that aligns the stack. */
#define TRAMPOLINE_FRAME_SIZE (2 * ARCH_WORD)

static bool is_in(const struct sample *sample, size_t index, const struct python_range *range)
{
    return python_range_holds(range, sample->user_frames.items[index].address -
                                         sample->process->python.bias);
}

bool eval_frames_is_loop(const struct sample *sample, size_t index)
{
    const struct process_python *python = &sample->process->python;

    return is_in(sample, index, &python->loop) || is_in(sample, index, &python->cold_loop);
}

size_t eval_frames_count_loops(const struct sample *sample)
{
    size_t loops = 0;

    for (size_t i = 0; i < sample->user_frames.count; i++)
        loops += eval_frames_is_loop(sample, i);
    return loops;
}

bool eval_frames_holds(const struct sample *sample, size_t index, uint64_t anchor)
{
    const struct unwind_frame *frame = &sample->user_frames.items[index];

    return index + 1 < sample->user_frames.count && anchor >= frame[0].stack_pointer &&
           anchor < frame[1].stack_pointer;
}

bool eval_frames_is_generated(const struct sample *sample, size_t index)
{
    const struct mapping *mapping =
        sample_mapping(sample, sample->user_frames.items[index].address);

    return mapping && !mapping->file;
}

static bool is_in_interpreter(const struct sample *sample, size_t index)
{
    const struct mapping *mapping =
        sample_mapping(sample, sample->user_frames.items[index].address);

    return mapping && mapping->file && mapping->bias == sample->process->python.bias;
}

/* Stripped, it is known only by lying between the eval loop and generated code. */
static bool is_jit_entry(const struct sample *sample, size_t index)
{
    const struct process_python *python = &sample->process->python;

    if (python->jit_entry.begin != python->jit_entry.end)
        return is_in(sample, index, &python->jit_entry);
    return python->minor_version >= FIRST_MINOR_WITH_JIT_ENTRY && index > 0 &&
           eval_frames_is_generated(sample, index - 1) && is_in_interpreter(sample, index);
}

size_t eval_frames_find_jit(const struct sample *sample, size_t loop)
{
    size_t index = loop;

    if (sample->process->python.minor_version < FIRST_MINOR_WITH_JIT)
        return loop;

    if (index > 0 && is_jit_entry(sample, index - 1))
        index--;
    while (index > 0 && eval_frames_is_generated(sample, index - 1))
        index--;
    return index;
}

/* Call it for the caller of an eval loop, or for a leaf. */
static bool is_trampoline(const struct sample *sample, size_t index)
{
    const struct unwind_frame *frame = &sample->user_frames.items[index];

    return sample->process->python.minor_version >= FIRST_MINOR_WITH_TRAMPOLINES &&
           index + 1 < sample->user_frames.count &&
           (uint64_t)(frame[1].stack_pointer - frame[0].stack_pointer) <= TRAMPOLINE_FRAME_SIZE &&
           eval_frames_is_generated(sample, index);
}

void eval_frames_mark_replaced(const struct sample *sample, bool *is_replaced)
{
    bool has_trampolines = false;

    for (size_t i = 0; i < sample->user_frames.count; i++) {
        is_replaced[i] |= is_in(sample, i, &sample->process->python.wrapper);
        if (!eval_frames_is_loop(sample, i))
            continue;

        /* CPython's JIT names nothing in a perf map, so with one the code may be another's. */
        size_t first = sample->process->perf_map ? i : eval_frames_find_jit(sample, i);
        memset(&is_replaced[first], true, i + 1 - first);

        if (i + 1 < sample->user_frames.count && is_trampoline(sample, i + 1))
            has_trampolines = is_replaced[i + 1] = true;
    }

    /* One that has yet to call the eval loop, or has come back from it. */
    if (has_trampolines && is_trampoline(sample, 0) && is_in_interpreter(sample, 1))
        is_replaced[0] = true;
}
