#include "daemon/collector/stacks/python_checks.h"

#include "daemon/collector/stacks/eval_frames.h"
#include "lib/base/text.h"

#define FIRST_MINOR_WITH_OWNERS 10
#define FIRST_MINOR_WITH_RUNS 11
#define FIRST_MINOR_WITH_JIT 13

/*
 * Up to 3.10, a frame that looks suspended is either being thrown into, and has no eval loop, or is
 * calling a trace function, and has one. Only the count of loops in a whole stack tells which.
 */
static size_t settle_runs(struct sample *sample, size_t loops)
{
    bool has_suspended = !sample_loss(sample) && loops < sample->python_frames.count;
    size_t runs = 0;

    vector_for_each(&sample->python_frames, frame) {
        frame->ends_run |= !has_suspended;
        runs += frame->ends_run;
    }
    return runs;
}

/* Before 3.10 the frames are those of a state that this thread made, which another may be running.
 */
static void check_owner(struct sample *sample, size_t loops, size_t runs)
{
    struct sample_record *record = &sample->record;
    bool was_walked = record->python_runtime != 0 || record->source == SOURCE_GPU;

    if (!was_walked || record->python_status != PYTHON_COMPLETE)
        return;

    if (sample->python_frames.count == 0 && loops > 0)
        record->python_status = PYTHON_AMBIGUOUS;
    if (sample->python_frames.count == 0 || sample_loss(sample))
        return;

    /* There is one loop too many while a call begins or ends. In 3.9, throw() breaks the chain. */
    if (loops == 0)
        sample->python_frames.count = 0;
    else if (loops < runs)
        record->python_status = PYTHON_AMBIGUOUS;
    else if (loops > runs + 1)
        record->python_status = PYTHON_UNREADABLE;
}

static bool is_in_extension(const struct sample *sample, size_t index)
{
    const struct mapping *mapping =
        sample_mapping(sample, sample->user_frames.items[index].address);
    const char *name = mapping && mapping->file ? text_base_name(mapping->file->path) : "";

    return strstr(name, ".cpython-") || strstr(name, ".abi3");
}

/*
 * The JIT's code stores its position only before a call that could run other code. The helpers that
 * it calls without doing so neither sleep nor enter an extension module.
 */
static bool has_stored_position(const struct sample *sample, size_t jit)
{
    if (sample->record.source == SOURCE_WAIT && sample->record.wait.state == WAIT_SLEEP)
        return true;

    for (size_t i = 0; i < jit; i++) {
        if (is_in_extension(sample, i) || eval_frames_is_loop(sample, i))
            return true;
    }
    return false;
}

/* The native frame that is running the innermost Python frame, or the count if none was reached. */
static size_t find_innermost_loop(const struct sample *sample)
{
    uint64_t anchor = 0;

    for (size_t i = 0; i < sample->python_frames.count && !anchor; i++)
        anchor = sample->python_frames.items[i].anchor;

    size_t index = 0;
    while (index < sample->user_frames.count && !(anchor && index + 1 < sample->user_frames.count
                                                      ? eval_frames_holds(sample, index, anchor)
                                                      : eval_frames_is_loop(sample, index)))
        index++;
    return index;
}

static bool is_position_stale(struct sample *sample)
{
    struct process_python *python = &sample->process->python;
    size_t count = sample->user_frames.count;
    size_t loop = find_innermost_loop(sample);

    if (loop == count)
        return (python->has_run_jit ||
                (count > 0 && eval_frames_is_generated(sample, count - 1))) &&
               !has_stored_position(sample, count);

    size_t jit = eval_frames_find_jit(sample, loop);
    if (jit == loop && !eval_frames_is_generated(sample, loop))
        return false;

    python->has_run_jit = true;
    return !has_stored_position(sample, jit);
}

void python_checks_apply(struct sample *sample)
{
    const struct process_python *python = &sample->process->python;

    if (python->is_walkable && python->minor_version < FIRST_MINOR_WITH_RUNS) {
        size_t loops = eval_frames_count_loops(sample);
        size_t runs = settle_runs(sample, loops);

        if (python->minor_version < FIRST_MINOR_WITH_OWNERS)
            check_owner(sample, loops, runs);
    }

    if (sample->record.python_status == PYTHON_AMBIGUOUS) {
        sample->python_frames.count = 0;
        sample->loss = LOSS_PYTHON_AMBIGUOUS;
    }

    if (python->minor_version >= FIRST_MINOR_WITH_JIT && sample->python_frames.count > 0 &&
        is_position_stale(sample))
        sample->python_frames.items[0].position = PYTHON_POSITION_UNKNOWN;
}
