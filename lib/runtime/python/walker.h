/*
 * The walker of CPython's frames. The same source is compiled into BPF and for the host. It does
 * not depend on native unwinding, and the collector merges the two stacks. A run is the Python
 * frames that one native call of the eval loop is executing.
 *
 * The file that includes this must define python_read and python_identify. To walk a thread, call
 * python_start, then python_search until it returns false, then python_enter_thread with the state
 * that was found, and then python_step until it returns false.
 */
#pragma once

#include "lib/runtime/python/search.h"

/* Entry frames take a step each, but no room. */
#define PYTHON_STEP_LIMIT (4 * RUNTIME_FRAME_LIMIT)

/* Sets `key` and `code_object` for `walk->code`, as python_read_code does, or returns false. */
UNWIND_INLINE bool python_identify(struct python_walk *walk);

UNWIND_INLINE bool python_has_cframes(const struct python_layout *layout)
{
    return layout->minor_version == 11 || layout->minor_version == 12;
}

/* Begins the walk of a state's frames. Returns false if it is running nothing. */
UNWIND_INLINE bool python_enter_thread(struct python_walk *walk, uint64_t state)
{
    const struct python_layout *layout = &walk->process.layout;

    walk->count = walk->first;
    walk->code = 0;
    walk->is_in_first_run = python_has_cframes(layout);
    walk->frame = python_read_word(walk, state + layout->thread_frame);
    walk->cframe = walk->frame;
    if (!python_has_cframes(layout))
        return walk->frame != 0;

    /* A new cframe is linked before it is filled, so one that has an outer counts even if empty. */
    walk->frame = python_read_word(walk, walk->cframe + layout->cframe_frame);
    return python_read_word(walk, walk->cframe + layout->cframe_previous) != 0;
}

/* In bytes from the start of the bytecode. */
UNWIND_INLINE int32_t python_position_in_code(const struct python_walk *walk)
{
    const struct python_layout *layout = &walk->process.layout;
    const struct python_object *frame = &walk->frame_object;

    if (layout->minor_version < 11)
        return PYTHON_MEMBER(int32_t, frame, layout->frame_position) *
               (layout->minor_version == 10 ? 2 : 1);

    uint64_t bytecode = walk->code + layout->code_bytecode;
    uint32_t copy =
        layout->code_copies ? PYTHON_MEMBER(uint32_t, frame, layout->frame_copy_index) : 0;
    if (copy > 0)
        bytecode = python_read_word(
            walk, PYTHON_MEMBER(uint64_t, &walk->code_object, layout->code_copies) +
                      (1ULL + copy) * sizeof(uint64_t));

    int64_t position = (int64_t)(PYTHON_MEMBER(uint64_t, frame, layout->frame_position) - bytecode);
    return position < -2 || position > INT32_MAX ? RUNTIME_POSITION_UNKNOWN : (int32_t)position;
}

UNWIND_INLINE bool python_add_frame(struct python_walk *walk)
{
    /* From 3.14 the low bits are tags. */
    uint64_t code =
        PYTHON_MEMBER(uint64_t, &walk->frame_object, walk->process.layout.frame_code) & ~3ULL;

    if (code != walk->code || code == 0) {
        walk->code = code;
        if (!python_identify(walk)) {
            walk->code = 0;
            return false;
        }
    }

    walk->frames[python_masked(walk->count, RUNTIME_FRAME_LIMIT - 1)] =
        (struct runtime_frame){.key = walk->key, .position = python_position_in_code(walk)};
    walk->count++;
    return true;
}

/* `anchor` is something that the run's native frame has on the C stack, or 0. */
UNWIND_INLINE void python_end_run(struct python_walk *walk, uint64_t anchor)
{
    struct runtime_frame *outermost =
        &walk->frames[python_masked(walk->count - 1, RUNTIME_FRAME_LIMIT - 1)];

    if (walk->count > walk->first && !outermost->ends_run) {
        outermost->ends_run = true;
        outermost->anchor = anchor;
    }
}

/* Moves to the outer cframe. Returns the frame that it is running. */
UNWIND_INLINE uint64_t python_leave_cframe(struct python_walk *walk)
{
    walk->is_in_first_run = false;
    walk->cframe = python_read_word(walk, walk->cframe + walk->process.layout.cframe_previous);
    return python_read_word(walk, walk->cframe + walk->process.layout.cframe_frame);
}

/*
 * throw() and close() link a suspended generator's frame into the chain without running it, while
 * they pass the exception on to what it awaits. Such a frame goes with the run outside it.
 */
UNWIND_INLINE bool python_is_generator(const struct python_walk *walk)
{
    return PYTHON_MEMBER(uint8_t, &walk->frame_object, walk->process.layout.frame_owner) ==
           PYTHON_GENERATOR_OWNER;
}

/* At a frame that is marked as the first of its run. Returns false if it makes no sense. */
UNWIND_INLINE bool python_end_cframe_run(struct python_walk *walk)
{
    const struct python_layout *layout = &walk->process.layout;
    uint64_t outer = python_read_word(walk, walk->cframe + layout->cframe_previous);

    /* In 3.11 a generator's frame keeps the mark from when it last ran. */
    if (python_read_word(walk, outer + layout->cframe_frame) != walk->frame)
        return python_is_generator(walk) && walk->frame != 0;

    python_end_run(walk, walk->cframe);
    walk->is_in_first_run = false;
    walk->cframe = outer;
    return true;
}

/* Takes one frame. Returns false if it makes no sense. */
UNWIND_INLINE bool python_take_frame(struct python_walk *walk)
{
    const struct python_layout *layout = &walk->process.layout;
    uint64_t frame = walk->frame;

    if (!python_read_object(walk, &walk->frame_object, frame, layout->frame_span))
        return false;

    uint8_t entry = PYTHON_MEMBER(uint8_t, &walk->frame_object, layout->frame_entry);
    bool is_entry_frame = layout->minor_version > 11 && entry >= PYTHON_FIRST_ENTRY_OWNER;
    walk->frame = PYTHON_MEMBER(uint64_t, &walk->frame_object, layout->frame_previous);
    if (!is_entry_frame && !python_add_frame(walk))
        return false;

    if (layout->minor_version < 11) {
        if (entry)
            python_end_run(walk, 0);
        return true;
    }

    /* A chain ends without an entry frame only where native code has thrown into a generator. */
    if (layout->minor_version == 11 ? !entry : !is_entry_frame)
        return walk->frame != 0 || (python_is_generator(walk) && walk->count > walk->first + 1 &&
                                    !walk->is_in_first_run);

    if (python_has_cframes(layout))
        return python_end_cframe_run(walk);
    python_end_run(walk, frame);
    return true;
}

/* Returns false when the walk is over. */
UNWIND_INLINE bool python_step(struct python_walk *walk)
{
    if (!python_take_frame(walk)) {
        if (!walk->is_in_first_run) {
            walk->status = RUNTIME_UNREADABLE;
            return false;
        }

        /* The innermost cframe was caught being filled, so its run has not begun. */
        walk->count = walk->first;
        walk->frame = python_leave_cframe(walk);
    }

    if (walk->frame && walk->count == RUNTIME_FRAME_LIMIT)
        walk->status = RUNTIME_TOO_DEEP;
    return walk->frame && !walk->status;
}
