/*
 * Finds the CPython thread state that a thread is running. Compiled into BPF and for the host.
 *
 * The pointer in thread-local storage is no use, because it is null whenever the GIL is released. A
 * state's thread id is not enough either. That is the pthread_self() of the thread that created the
 * state, and servers such as uWSGI create states in one thread and run them in others.
 *
 * From 3.10, a running state has an anchor: an object that its innermost call of the eval loop
 * keeps on the C stack. The thread is running the state whose anchor is innermost on its stack.
 * Before 3.10 there is only the id, so two running states with the same id are ambiguous.
 *
 * The file that includes this must define python_read.
 */
#pragma once

#include "lib/runtime/python/memory.h"

#define PYTHON_THREAD_LIMIT 8192
/* From 3.13, each frame on the way to an anchor takes a step too. */
#define PYTHON_SEARCH_LIMIT (PYTHON_THREAD_LIMIT + 4 * RUNTIME_FRAME_LIMIT)

/* A fiber's stack has no known top, so this keeps a search from other threads' stacks above it. */
#define PYTHON_BORROWED_REACH (1U << 20)

UNWIND_INLINE bool python_has_anchors(const struct python_layout *layout)
{
    return layout->minor_version >= 10;
}

/* Whether a state's anchor is on the thread's stack. `is_own` says that the thread made it. */
UNWIND_INLINE bool python_is_on_stack(const struct python_thread *thread, uint64_t anchor,
                                      bool is_own)
{
    /* glibc and musl keep a thread's control block directly above its stack, but for the first's.
     */
    uint64_t top = thread->is_first ? UINT64_MAX : thread->id;
    uint64_t sp = thread->stack_pointer;

    /* It may have left its Python frames for a higher stack, as a signal handler or a fiber does.
     */
    if (anchor < sp)
        return is_own && anchor < top && top < sp;
    return (anchor < top || top < sp) && (is_own || anchor - sp < PYTHON_BORROWED_REACH);
}

UNWIND_INLINE bool python_is_within_state(uint64_t state, uint64_t address)
{
    return address - state < PYTHON_IDLE_ANCHOR_LIMIT;
}

/* Begins a search of every state. Returns false if there is no interpreter that can be read. */
UNWIND_INLINE bool python_start(struct python_walk *walk)
{
    const struct python_layout *layout = &walk->process.layout;
    struct python_search *search = &walk->search;
    uint64_t first = walk->process.runtime + layout->runtime_interpreters;

    __builtin_memset(search, 0, sizeof(*search));
    walk->count = walk->first;
    walk->status = python_read(walk, &search->first_interpreter, sizeof(uint64_t), first)
                       ? RUNTIME_COMPLETE
                       : RUNTIME_UNREADABLE;
    if (!search->first_interpreter)
        return false;

    search->interpreter = search->first_interpreter;
    search->has_subinterpreters =
        python_read_word(walk, search->interpreter + layout->interpreter_next) != 0;

    /* From 3.13 an anchor takes many reads, so other threads' states wait for a second pass. */
    search->tries_others = walk->thread.may_borrow && layout->thread_cframe;
    return true;
}

/* Has the search try first the state that the thread had last. */
UNWIND_INLINE void python_suggest(struct python_walk *walk, uint64_t state)
{
    /* With subinterpreters a thread runs several states, and only a search finds the innermost. */
    if (!walk->search.has_subinterpreters) {
        walk->search.next = state;
        walk->search.is_suggested = true;
    }
}

/* Has the search try this state and no other. */
UNWIND_INLINE void python_confine(struct python_walk *walk, uint64_t state)
{
    walk->search.interpreter = 0;
    walk->search.next = state;
    walk->search.is_suggested = true;
    walk->search.tries_others = true;
}

/* Takes the candidate if it is the innermost so far. Returns false if none can be better. */
UNWIND_INLINE bool python_weigh_anchor(struct python_walk *walk, uint64_t anchor)
{
    struct python_search *search = &walk->search;
    uint64_t distance = anchor - walk->thread.stack_pointer;

    if (!anchor || python_is_within_state(search->candidate, anchor) ||
        !python_is_on_stack(&walk->thread, anchor, search->is_own) ||
        (search->found && distance >= search->distance))
        return true;

    search->found = search->candidate;
    search->distance = distance;
    return !search->is_own || search->has_subinterpreters;
}

/* From 3.13, the anchor is the innermost entry frame. Takes one step towards it. */
UNWIND_INLINE bool python_seek_anchor(struct python_walk *walk)
{
    const struct python_layout *layout = &walk->process.layout;
    struct python_search *search = &walk->search;
    uint64_t frame = search->frame;

    python_read_object(walk, &walk->frame_object, frame, layout->frame_span);
    search->frame = 0;
    if (PYTHON_MEMBER(uint8_t, &walk->frame_object, layout->frame_entry) >=
        PYTHON_FIRST_ENTRY_OWNER)
        return python_weigh_anchor(walk, frame);

    search->frame = PYTHON_MEMBER(uint64_t, &walk->frame_object, layout->frame_previous);
    if (++search->depth <= RUNTIME_FRAME_LIMIT)
        return true;

    /* Its walk will be marked as too deep, so the id may stand in for an anchor. */
    search->frame = 0;
    if (search->is_own && !search->found) {
        search->found = search->candidate;
        search->distance = UINT64_MAX;
    }
    return true;
}

UNWIND_INLINE bool python_weigh_id(struct python_walk *walk)
{
    struct python_search *search = &walk->search;

    if (search->found) {
        walk->status = RUNTIME_AMBIGUOUS;
        return false;
    }
    search->found = search->candidate;
    return true;
}

UNWIND_INLINE bool python_try_next(struct python_walk *walk)
{
    const struct python_layout *layout = &walk->process.layout;
    struct python_search *search = &walk->search;
    bool is_suggested = search->is_suggested;
    uint64_t state = search->next;

    search->candidate = state;
    search->next = is_suggested ? 0 : python_read_word(walk, state + layout->thread_next);
    search->is_suggested = false;
    search->is_own = python_read_word(walk, state + layout->thread_id) == walk->thread.id;
    search->own_count += search->is_own && !is_suggested;
    if (!search->is_own && !(search->tries_others && python_has_anchors(layout)))
        return true;

    if (layout->thread_cframe)
        return python_weigh_anchor(walk, python_read_word(walk, state + layout->thread_cframe));

    uint64_t frame = python_read_word(walk, state + layout->thread_frame);
    if (!python_has_anchors(layout))
        return !frame || (python_weigh_id(walk) && !is_suggested);

    search->frame = frame;
    search->depth = 0;
    return true;
}

/* Takes one step. Returns false when the search is over, and `search.found` is the state or 0. */
UNWIND_INLINE bool python_search(struct python_walk *walk)
{
    const struct python_layout *layout = &walk->process.layout;
    struct python_search *search = &walk->search;

    if (search->frame)
        return python_seek_anchor(walk);
    if (search->next)
        return python_try_next(walk);

    if (search->interpreter) {
        search->next = python_read_word(walk, search->interpreter + layout->interpreter_threads);
        search->interpreter =
            python_read_word(walk, search->interpreter + layout->interpreter_next);
        return true;
    }

    if (search->found || search->tries_others || !walk->thread.may_borrow ||
        !python_has_anchors(layout))
        return false;
    search->tries_others = true;
    search->interpreter = search->first_interpreter;
    return true;
}

/* A word that changes when a state is made, since new ones go to the head of the list. */
UNWIND_INLINE uint64_t python_list_version(const struct python_walk *walk)
{
    const struct python_layout *layout = &walk->process.layout;
    uint64_t newest =
        python_read_word(walk, walk->search.first_interpreter + layout->interpreter_threads);

    return newest ^ python_read_word(walk, newest + layout->thread_id);
}
