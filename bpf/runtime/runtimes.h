/*
 * Walks the current thread's interpreter frames, by calling the walker of each language runtime
 * that its process is attached to.
 */
#pragma once

#include "bpf/runtime/space.h"

/* The frames set aside for each runtime that is yet to be walked, since it may have the leaf. */
#define RESERVED_FRAMES 128

/* By lineage, so that a forked child is known before the collector has heard of it. */
struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, RUNTIME_PROCESS_LIMIT);
    __type(key, struct runtime_list_key);
    __type(value, struct runtime_list);
} runtime_lists SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, RUNTIME_PROCESS_LIMIT);
    __type(key, struct runtime_process_key);
    __type(value, struct runtime_process);
} runtime_processes SEC(".maps");

/* How many of the runtime_space's frames are in use. */
static __always_inline uint32_t count_space_frames(const struct sample_record *record)
{
    return record->stepped_frame_count + record->runtime_frame_count;
}

/* Returns whether the record's process has any, and there is room to walk them. */
static __always_inline bool list_runtimes(const struct sample_record *record, uint32_t context)
{
    struct runtime_list_key key = {record->lineage};
    const struct runtime_list *shared = bpf_map_lookup_elem(&runtime_lists, &key);
    if (!shared || record->stepped_frame_count >
                       RUNTIME_FRAME_LIMIT - RUNTIME_ATTACHMENT_LIMIT * RESERVED_FRAMES)
        return false;

    struct runtime_space *space = bpf_map_lookup_elem(&runtime_space, &context);
    if (!space)
        return false;

    key.pid = record->task.pid;
    const struct runtime_list *own = bpf_map_lookup_elem(&runtime_lists, &key);
    space->list = own ? *own : *shared;
    return true;
}

#define WALK_IF_OWN(X, ID, prefix, ...) \
    if (process->runtime == RUNTIME_##ID) \
        walk_##prefix##_stack(thread, process, space, chain);

static __always_inline uint32_t count_runtimes_after(const struct runtime_space *space,
                                                     uint64_t index)
{
    uint32_t count = 0;

    for (uint64_t i = 1; i < RUNTIME_ATTACHMENT_LIMIT; i++)
        count += i > index && space->list.marks[i];
    return count;
}

/* Adds the chain of the runtime at an index in the list. Returns whether another follows. */
static __always_inline bool walk_runtime(struct sample_record *record,
                                         const struct runtime_thread *thread, uint64_t index)
{
    uint32_t context = thread->context;
    struct runtime_space *space = bpf_map_lookup_elem(&runtime_space, &context);
    if (!space || index >= RUNTIME_ATTACHMENT_LIMIT)
        return false;

    struct runtime_process_key key = {record->lineage, space->list.marks[index]};
    const struct runtime_process *process = bpf_map_lookup_elem(&runtime_processes, &key);
    if (!process)
        return count_runtimes_after(space, index) > 0;

    struct runtime_chain *chain =
        &space->chains[at_most(record->chain_count++, RUNTIME_ATTACHMENT_LIMIT - 1)];
    *chain = (struct runtime_chain){key.mark, .runtime = process->runtime};
    space->tenant = process->tenant;
    CHAINED_RUNTIMES(WALK_IF_OWN, )

    uint32_t later = count_runtimes_after(space, index);
    uint32_t room = RUNTIME_FRAME_LIMIT - later * RESERVED_FRAMES - thread->first;
    if (chain->frame_count > room) {
        chain->frame_count = room;
        chain->status = RUNTIME_TOO_DEEP;
    }
    record->runtime_frame_count += chain->frame_count;
    return later > 0;
}
