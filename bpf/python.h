/* Runs the Python walker over the current thread. */
#pragma once

#include "bpf/python_code.h"
#include "lib/python/walker.h"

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

/* What bpf_loop passes on. */
struct python_loop {
    struct python_walk *walk;
    uint32_t context;
};

UNWIND_INLINE bool python_identify(struct python_walk *walk)
{
    return identify_code((uint32_t)walk->host);
}

static long search_threads(uint32_t iteration, struct python_loop *loop)
{
    return !python_search(loop->walk);
}

static __always_inline bool find_thread(struct python_loop *loop, struct task_struct *task)
{
    struct python_walk *walk = loop->walk;
    uint64_t *last = bpf_task_storage_get(&python_threads, task, NULL, 0);

    if (last && python_reenter_thread(walk, *last))
        return true;

    if (bpf_loop(PYTHON_SEARCH_LIMIT, search_threads, loop, 0) == PYTHON_SEARCH_LIMIT)
        walk->status = PYTHON_UNREADABLE;
    if (!walk->thread || walk->status)
        return false;

    last = bpf_task_storage_get(&python_threads, task, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);
    if (last)
        *last = walk->thread;
    return true;
}

/* Global, so that the verifier checks it once. Returns 0 when the walk is over. */
__noinline int step_python_walk(uint32_t context)
{
    struct python_walk *walk = bpf_map_lookup_elem(&python_space, &context);

    return walk && python_step(walk);
}

static long walk_python_frame(uint32_t iteration, struct python_loop *loop)
{
    return !step_python_walk(loop->context);
}

static __always_inline void walk_python_stack(struct sample_record *record,
                                              struct task_struct *task, uint32_t context)
{
    const struct python_process *process = bpf_map_lookup_elem(&python_processes, &record->lineage);
    struct python_loop loop = {bpf_map_lookup_elem(&python_space, &context), context};
    struct python_walk *walk = loop.walk;
    if (!process || !walk)
        return;

    walk->process = *process;
    walk->lineage = record->lineage;
    walk->thread_id = task->thread.fsbase;
    walk->host = context;
    if (python_start(walk) && find_thread(&loop, task) &&
        bpf_loop(PYTHON_STEP_LIMIT, walk_python_frame, &loop, 0) == PYTHON_STEP_LIMIT)
        walk->status = PYTHON_TOO_DEEP;

    record->python_runtime = process->runtime;
    record->python_frame_count = walk->count;
    record->python_status = walk->status;
}
