#include "lib/runtime/python/checks.h"

#include "lib/base/text.h"
#include "lib/runtime/python/eval_frames.h"

#define FIRST_MINOR_WITH_OWNERS 10
#define FIRST_MINOR_WITH_RUNS 11

/* In an attachment's notes. */
#define HAS_RUN_JIT 1

/*
 * Up to 3.10, a frame that looks suspended is either being thrown into, and has no eval loop, or is
 * calling a trace function, and has one. Only the count of loops in a whole stack tells which.
 */
static size_t settle_runs(const struct runtime_stacks *stacks, size_t loops)
{
    bool has_suspended = stacks->is_whole && loops < stacks->frames->count;
    size_t runs = 0;

    vector_for_each(stacks->frames, frame) {
        frame->ends_run |= !has_suspended;
        runs += frame->ends_run;
    }
    return runs;
}

/* Before 3.10 the frames are those of a state that this thread made, which another may be running.
 */
static enum runtime_status check_owner(const struct runtime_stacks *stacks, size_t loops,
                                       size_t runs)
{
    if (!stacks->was_walked || stacks->status != RUNTIME_COMPLETE)
        return stacks->status;
    if (stacks->frames->count == 0)
        return loops > 0 ? RUNTIME_AMBIGUOUS : RUNTIME_COMPLETE;
    if (!stacks->is_whole)
        return RUNTIME_COMPLETE;

    /* There is one loop too many while a call begins or ends. In 3.9, throw() breaks the chain. */
    if (loops == 0)
        stacks->frames->count = 0;
    else if (loops < runs)
        return RUNTIME_AMBIGUOUS;
    return loops > runs + 1 ? RUNTIME_UNREADABLE : RUNTIME_COMPLETE;
}

static bool is_in_extension(const struct runtime_stacks *stacks, size_t index)
{
    const struct mapping *mapping = runtime_stacks_mapping(stacks, index);
    const char *name = mapping && mapping->file ? text_base_name(mapping->file->path) : "";

    return strstr(name, ".cpython-") || strstr(name, ".abi3");
}

/*
 * The JIT's code stores its position only before a call that could run other code. The helpers that
 * it calls without doing so neither sleep nor enter an extension module.
 */
static bool has_stored_position(const struct runtime_stacks *stacks, size_t jit)
{
    if (stacks->is_asleep)
        return true;

    for (size_t i = 0; i < jit; i++) {
        if (is_in_extension(stacks, i) || eval_frames_is_loop(stacks, i))
            return true;
    }
    return false;
}

/* The native frame that is running the innermost Python frame, or the count if none was reached. */
static size_t find_innermost_loop(const struct runtime_stacks *stacks)
{
    uint64_t anchor = 0;

    for (size_t i = 0; i < stacks->frames->count && !anchor; i++)
        anchor = stacks->frames->items[i].anchor;

    size_t index = 0;
    while (index < stacks->native_count && !(anchor && index + 1 < stacks->native_count
                                                 ? runtime_stacks_holds(stacks, index, anchor)
                                                 : eval_frames_is_loop(stacks, index)))
        index++;
    return index;
}

static bool is_position_stale(const struct runtime_stacks *stacks)
{
    size_t count = stacks->native_count;
    size_t loop = find_innermost_loop(stacks);

    if (loop == count)
        return ((stacks->attachment->notes & HAS_RUN_JIT) ||
                (count > 0 && runtime_stacks_is_generated(stacks, count - 1))) &&
               !has_stored_position(stacks, count);

    size_t jit = eval_frames_find_jit(stacks, loop);
    if (jit == loop && !runtime_stacks_is_generated(stacks, loop))
        return false;

    stacks->attachment->notes |= HAS_RUN_JIT;
    return !has_stored_position(stacks, jit);
}

enum runtime_status python_checks_apply(const struct runtime_stacks *stacks)
{
    unsigned minor_version = eval_frames_facts(stacks)->layout.minor_version;

    if (minor_version >= FIRST_MINOR_WITH_JIT && stacks->frames->count > 0 &&
        is_position_stale(stacks))
        stacks->frames->items[0].position = RUNTIME_POSITION_UNKNOWN;
    if (minor_version >= FIRST_MINOR_WITH_RUNS)
        return stacks->status;

    size_t loops = eval_frames_count_loops(stacks);
    size_t runs = settle_runs(stacks, loops);
    return minor_version < FIRST_MINOR_WITH_OWNERS ? check_owner(stacks, loops, runs)
                                                   : stacks->status;
}
