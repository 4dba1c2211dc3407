/* Walks the current thread's Python frames in BPF. */
#pragma once

#include "bpf/threads.h"
#include "lib/runtime/python/code.bpf.h"
#include "lib/runtime/python/walker.h"

#define LAST_STATE_LIMIT 4096

struct last_state_key {
    struct thread_key thread;
    uint64_t mark;
};

/* The thread state that a task had last in one interpreter. */
struct last_state {
    uint64_t state;
    /* Before 3.10: it was the only state with the task's id while the list had this version. */
    uint64_t list_version;
};

/* It only saves a search. Task storage may call kmalloc, which is not safe inside a sample. */
struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, LAST_STATE_LIMIT);
    __type(key, struct last_state_key);
    __type(value, struct last_state);
} python_threads SEC(".maps");

/* What bpf_loop passes on. */
struct python_loop {
    struct python_walk *walk;
    const struct unwind_frame *native;
    uint32_t context;
};

UNWIND_INLINE bool python_identify(struct python_walk *walk)
{
    return identify_code((uint32_t)walk->host);
}

static long seek_eval_loop(uint32_t index, struct python_loop *loop)
{
    struct python_walk *walk = loop->walk;
    uint64_t address = loop->native[python_masked(index, UNWIND_FRAME_LIMIT - 1)].address;

    walk->thread.may_borrow = code_range_holds(&walk->process.loop, address) ||
                              code_range_holds(&walk->process.cold_loop, address);
    return walk->thread.may_borrow;
}

/* Global, so that the verifier checks it once. Returns 0 when the search is over. */
__noinline int step_python_search(uint32_t context)
{
    struct python_walk *walk = bpf_map_lookup_elem(&runtime_space, &context);

    return walk && python_search(walk);
}

static long search_threads(uint32_t iteration, struct python_loop *loop)
{
    return !step_python_search(loop->context);
}

static __always_inline bool find_thread(struct python_loop *loop,
                                        const struct captured_thread *task, uint64_t mark)
{
    struct python_walk *walk = loop->walk;
    struct last_state_key key = {{task->task, task->start_time}, mark};
    struct last_state *last = bpf_map_lookup_elem(&python_threads, &key);
    uint64_t version = python_has_anchors(&walk->process.layout) ? 0 : python_list_version(walk);

    if (last && last->list_version == version)
        python_suggest(walk, last->state);
    if (bpf_loop(PYTHON_SEARCH_LIMIT, search_threads, loop, 0) == PYTHON_SEARCH_LIMIT)
        walk->status = RUNTIME_UNREADABLE;
    if (!walk->search.found || walk->status)
        return false;

    if (walk->search.own_count == 1 ||
        (walk->search.own_count > 1 && python_has_anchors(&walk->process.layout))) {
        struct last_state found = {walk->search.found, version};

        if (!last || last->state != found.state || last->list_version != version)
            bpf_map_update_elem(&python_threads, &key, &found, BPF_ANY);
    }
    return python_enter_thread(walk, walk->search.found);
}

/* Global, so that the verifier checks it once. Returns 0 when the walk is over. */
__noinline int step_python_walk(uint32_t context)
{
    struct python_walk *walk = bpf_map_lookup_elem(&runtime_space, &context);

    return walk && python_step(walk);
}

static long walk_python_frame(uint32_t iteration, struct python_loop *loop)
{
    return !step_python_walk(loop->context);
}

ASSERT_FITS_RUNTIME_SPACE(struct python_walk);

static __always_inline void walk_python_stack(const struct runtime_thread *thread,
                                              const struct runtime_process *process,
                                              struct runtime_space *space,
                                              struct runtime_chain *chain)
{
    const struct sample_record *record = thread->record;
    const struct captured_thread *task = thread->captured;
    struct python_walk *walk = (struct python_walk *)space;
    struct python_loop loop = {walk, thread->native, thread->context};

    walk->process = *(const struct python_process *)process->detail;
    walk->lineage = record->lineage;
    walk->thread =
        (struct python_thread){task->pointer, thread->stack_pointer, task->is_main, true};
    walk->host = thread->context;
    walk->first = thread->first;
    if (record->status == UNWIND_WHOLE)
        bpf_loop(record->user_frame_count, seek_eval_loop, &loop, 0);

    if (python_start(walk) && find_thread(&loop, task, process->mark) &&
        bpf_loop(PYTHON_STEP_LIMIT, walk_python_frame, &loop, 0) == PYTHON_STEP_LIMIT)
        walk->status = RUNTIME_TOO_DEEP;

    chain->frame_count = walk->count - walk->first;
    chain->status = walk->status;
}
