/*
 * Walks the current thread's CPython frames. It does not depend on the native walk; the collector
 * merges the two. A run is the frames that one native call of the eval loop is running.
 */
#pragma once

#include "bpf/python_code.h"

#define THREAD_SEARCH_LIMIT 8192

/* By lineage, so that a forked child is known before the collector has heard of it. */
struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, PYTHON_PROCESS_LIMIT);
    __type(key, uint64_t);
    __type(value, struct python_process);
} python_processes SEC(".maps");

/* The thread state that each task had last. */
struct {
    __uint(type, BPF_MAP_TYPE_TASK_STORAGE);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __type(key, int);
    __type(value, uint64_t);
} python_threads SEC(".maps");

struct python_walk {
    struct python_scratch *scratch;
    uint32_t context;
};

static __always_inline bool has_cframes(const struct python_layout *layout)
{
    return layout->minor_version == 11 || layout->minor_version == 12;
}

/*
 * Starts the walk if the state is this thread's and is running something. The pointer in
 * thread-local storage would not do: it is null whenever the GIL is released. A state's id is
 * pthread_self().
 */
static __noinline bool enter_thread(struct python_scratch *scratch, uint64_t thread)
{
    const struct python_layout *layout = &scratch->process.layout;

    if (read_word(thread + layout->thread_id) != scratch->thread_id)
        return false;

    scratch->frame = read_word(thread + layout->thread_frame);
    scratch->cframe = scratch->frame;
    if (!has_cframes(layout))
        return scratch->frame != 0;

    /* A new cframe is linked before it is filled, so one that has an outer counts even if empty. */
    scratch->frame = read_word(scratch->cframe + layout->cframe_frame);
    return read_word(scratch->cframe + layout->cframe_previous) != 0;
}

static long search_threads(uint32_t iteration, struct python_walk *walk)
{
    struct python_scratch *scratch = walk->scratch;
    const struct python_layout *layout = &scratch->process.layout;

    if (scratch->thread) {
        if (enter_thread(scratch, scratch->thread))
            return 1;
        scratch->thread = read_word(scratch->thread + layout->thread_next);
        return 0;
    }
    if (!scratch->interpreter)
        return 1;

    scratch->thread = read_word(scratch->interpreter + layout->interpreter_threads);
    scratch->interpreter = read_word(scratch->interpreter + layout->interpreter_next);
    return 0;
}

static __always_inline bool find_thread(struct python_walk *walk, struct task_struct *task)
{
    struct python_scratch *scratch = walk->scratch;
    const struct python_layout *layout = &scratch->process.layout;
    void *first = (void *)(scratch->process.runtime + layout->runtime_interpreters);

    if (bpf_probe_read_user(&scratch->interpreter, sizeof(scratch->interpreter), first))
        scratch->status = PYTHON_UNREADABLE;
    if (!scratch->interpreter)
        return false;

    /* With subinterpreters a thread has several states, and the newest that is running counts. */
    uint64_t *last = bpf_task_storage_get(&python_threads, task, NULL, 0);
    scratch->thread_id = task->thread.fsbase;
    if (last && !read_word(scratch->interpreter + layout->interpreter_next) &&
        enter_thread(scratch, *last))
        return true;

    scratch->thread = 0;
    if (bpf_loop(THREAD_SEARCH_LIMIT, search_threads, walk, 0) == THREAD_SEARCH_LIMIT)
        scratch->status = PYTHON_UNREADABLE;
    if (!scratch->thread || scratch->status)
        return false;

    last = bpf_task_storage_get(&python_threads, task, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);
    if (last)
        *last = scratch->thread;
    return true;
}

/* In bytes from the start of the bytecode. */
static __always_inline int32_t position_in_code(const struct python_scratch *scratch)
{
    const struct python_layout *layout = &scratch->process.layout;
    const struct python_object *frame = &scratch->frame_object;

    if (layout->minor_version < 11)
        return OBJECT_MEMBER(int32_t, frame, layout->frame_position) *
               (layout->minor_version == 10 ? 2 : 1);

    uint64_t bytecode = scratch->code + layout->code_bytecode;
    uint32_t copy =
        layout->code_copies ? OBJECT_MEMBER(uint32_t, frame, layout->frame_copy_index) : 0;
    if (copy > 0)
        bytecode = read_word(OBJECT_MEMBER(uint64_t, &scratch->code_object, layout->code_copies) +
                             (1ULL + copy) * sizeof(uint64_t));

    int64_t position = (int64_t)(OBJECT_MEMBER(uint64_t, frame, layout->frame_position) - bytecode);
    return position < -2 || position > INT32_MAX ? INT32_MAX : (int32_t)position;
}

static __always_inline bool add_frame(struct python_scratch *scratch, uint32_t context)
{
    /* From 3.14 the low bits are tags. */
    uint64_t code =
        OBJECT_MEMBER(uint64_t, &scratch->frame_object, scratch->process.layout.frame_code) & ~3ULL;

    if (code != scratch->code || code == 0) {
        scratch->code = code;
        if (!identify_code(context)) {
            scratch->code = 0;
            return false;
        }
    }

    scratch->frames[masked(scratch->count, PYTHON_FRAME_LIMIT - 1)] =
        (struct python_frame){.code = scratch->key, .position = position_in_code(scratch)};
    scratch->count++;
    return true;
}

/* `anchor` is something that the run's native frame has on the C stack, or 0. */
static __always_inline void end_run(struct python_scratch *scratch, uint64_t anchor)
{
    struct python_frame *outermost =
        &scratch->frames[masked(scratch->count - 1, PYTHON_FRAME_LIMIT - 1)];

    if (scratch->count > 0 && !outermost->ends_run) {
        outermost->ends_run = true;
        outermost->anchor = anchor;
    }
}

/* Moves to the outer cframe. Returns the frame that it is running. */
static __always_inline uint64_t leave_cframe(struct python_scratch *scratch)
{
    scratch->is_in_first_run = false;
    scratch->cframe = read_word(scratch->cframe + scratch->process.layout.cframe_previous);
    return read_word(scratch->cframe + scratch->process.layout.cframe_frame);
}

/* Takes one frame. Returns false if it makes no sense. */
static __always_inline bool take_frame(struct python_scratch *scratch, uint32_t context)
{
    const struct python_layout *layout = &scratch->process.layout;
    uint64_t frame = scratch->frame;

    if (!read_object(&scratch->frame_object, frame, layout->frame_span))
        return false;

    uint8_t entry = OBJECT_MEMBER(uint8_t, &scratch->frame_object, layout->frame_entry);
    bool is_entry_frame = layout->minor_version > 11 && entry >= PYTHON_FIRST_ENTRY_OWNER;
    scratch->frame = OBJECT_MEMBER(uint64_t, &scratch->frame_object, layout->frame_previous);
    if (!is_entry_frame && !add_frame(scratch, context))
        return false;

    if (layout->minor_version < 11) {
        end_run(scratch, 0);
        return true;
    }
    if (layout->minor_version == 11 ? !entry : !is_entry_frame)
        return scratch->frame != 0;

    end_run(scratch, has_cframes(layout) ? scratch->cframe : frame);
    if (!has_cframes(layout))
        return true;

    uint64_t outer = read_word(scratch->cframe + layout->cframe_previous);
    if (read_word(outer + layout->cframe_frame) != scratch->frame)
        return false;
    leave_cframe(scratch);
    return true;
}

/* Global, so that the verifier checks it once. Returns 0 when the walk is over. */
__noinline int step_python_walk(uint32_t context)
{
    struct python_scratch *scratch = bpf_map_lookup_elem(&python_space, &context);
    if (!scratch)
        return 0;

    if (!take_frame(scratch, context)) {
        if (!scratch->is_in_first_run) {
            scratch->status = PYTHON_UNREADABLE;
            return 0;
        }

        /* The innermost cframe was caught being filled, so its run has not begun. */
        scratch->count = 0;
        scratch->frame = leave_cframe(scratch);
    }

    if (scratch->frame && scratch->count == PYTHON_FRAME_LIMIT)
        scratch->status = PYTHON_TOO_DEEP;
    return scratch->frame && !scratch->status;
}

static long walk_python_frame(uint32_t iteration, struct python_walk *walk)
{
    return !step_python_walk(walk->context);
}

static __always_inline void walk_python_stack(struct sample_record *record,
                                              struct task_struct *task, uint32_t context)
{
    const struct python_process *process = bpf_map_lookup_elem(&python_processes, &record->lineage);
    struct python_walk walk = {bpf_map_lookup_elem(&python_space, &context), context};
    struct python_scratch *scratch = walk.scratch;
    if (!process || !scratch)
        return;

    scratch->process = *process;
    scratch->lineage = record->lineage;
    scratch->count = 0;
    scratch->code = 0;
    scratch->status = PYTHON_COMPLETE;
    scratch->is_in_first_run = has_cframes(&process->layout);

    /* Entry frames take a step each, but no room. */
    if (find_thread(&walk, task) &&
        bpf_loop(4 * PYTHON_FRAME_LIMIT, walk_python_frame, &walk, 0) == 4 * PYTHON_FRAME_LIMIT)
        scratch->status = PYTHON_TOO_DEEP;

    record->python_runtime = process->runtime;
    record->python_frame_count = scratch->count;
    record->python_status = scratch->status;
}
