#include "lib/runtime/python/checks.h"

#include "lib/base/text.h"
#include "lib/runtime/python/eval_frames.h"

#define FIRST_MINOR_WITH_OWNERS 10
#define FIRST_MINOR_WITH_RUNS 11
#define FIRST_MINOR_WITH_JIT 13

/*
 * Up to 3.10, a frame that looks suspended is either being thrown into, and has no eval loop, or is
 * calling a trace function, and has one. Only the count of loops in a whole stack tells which.
 */
static size_t settle_runs(struct stacks *stacks, size_t loops)
{
    bool has_suspended = !stacks_loss(stacks) && loops < stacks->python_frames.count;
    size_t runs = 0;

    vector_for_each(&stacks->python_frames, frame) {
        frame->ends_run |= !has_suspended;
        runs += frame->ends_run;
    }
    return runs;
}

/* Before 3.10 the frames are those of a state that this thread made, which another may be running.
 */
static void check_owner(struct stacks *stacks, size_t loops, size_t runs)
{
    struct sample_record *record = &stacks->record;
    bool was_walked = record->python_runtime != 0 || stacks->origin == STACKS_GIVEN;

    if (!was_walked || record->python_status != PYTHON_COMPLETE)
        return;

    if (stacks->python_frames.count == 0 && loops > 0)
        record->python_status = PYTHON_AMBIGUOUS;
    if (stacks->python_frames.count == 0 || stacks_loss(stacks))
        return;

    /* There is one loop too many while a call begins or ends. In 3.9, throw() breaks the chain. */
    if (loops == 0)
        stacks->python_frames.count = 0;
    else if (loops < runs)
        record->python_status = PYTHON_AMBIGUOUS;
    else if (loops > runs + 1)
        record->python_status = PYTHON_UNREADABLE;
}

static bool is_in_extension(const struct stacks *stacks, size_t index)
{
    const struct mapping *mapping =
        stacks_mapping(stacks, stacks->user_frames.items[index].address);
    const char *name = mapping && mapping->file ? text_base_name(mapping->file->path) : "";

    return strstr(name, ".cpython-") || strstr(name, ".abi3");
}

/*
 * The JIT's code stores its position only before a call that could run other code. The helpers that
 * it calls without doing so neither sleep nor enter an extension module.
 */
static bool has_stored_position(const struct stacks *stacks, size_t jit)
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
static size_t find_innermost_loop(const struct stacks *stacks)
{
    uint64_t anchor = 0;

    for (size_t i = 0; i < stacks->python_frames.count && !anchor; i++)
        anchor = stacks->python_frames.items[i].anchor;

    size_t index = 0;
    while (index < stacks->user_frames.count && !(anchor && index + 1 < stacks->user_frames.count
                                                      ? eval_frames_holds(stacks, index, anchor)
                                                      : eval_frames_is_loop(stacks, index)))
        index++;
    return index;
}

static bool is_position_stale(struct stacks *stacks)
{
    struct process_python *python = &stacks->process->python;
    size_t count = stacks->user_frames.count;
    size_t loop = find_innermost_loop(stacks);

    if (loop == count)
        return (python->has_run_jit ||
                (count > 0 && eval_frames_is_generated(stacks, count - 1))) &&
               !has_stored_position(stacks, count);

    size_t jit = eval_frames_find_jit(stacks, loop);
    if (jit == loop && !eval_frames_is_generated(stacks, loop))
        return false;

    python->has_run_jit = true;
    return !has_stored_position(stacks, jit);
}

void python_checks_apply(struct stacks *stacks)
{
    const struct process_python *python = &stacks->process->python;

    if (python->is_walkable && python->minor_version < FIRST_MINOR_WITH_RUNS) {
        size_t loops = eval_frames_count_loops(stacks);
        size_t runs = settle_runs(stacks, loops);

        if (python->minor_version < FIRST_MINOR_WITH_OWNERS)
            check_owner(stacks, loops, runs);
    }

    if (stacks->record.python_status == PYTHON_AMBIGUOUS) {
        stacks->python_frames.count = 0;
        stacks->loss = LOSS_PYTHON_AMBIGUOUS;
    }

    if (python->minor_version >= FIRST_MINOR_WITH_JIT && stacks->python_frames.count > 0 &&
        is_position_stale(stacks))
        stacks->python_frames.items[0].position = PYTHON_POSITION_UNKNOWN;
}
