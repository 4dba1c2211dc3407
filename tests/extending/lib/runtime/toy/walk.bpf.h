/* Runs the Toy walker over the current thread. */
#pragma once

#include "bpf/runtime/space.h"
#include "lib/runtime/toy/walker.h"

struct toy_record {
    struct function_record header;
    struct toy_function function;
};

UNWIND_INLINE bool toy_read(uint32_t tid, void *destination, uint64_t size, uint64_t address)
{
    return !bpf_probe_read_user(destination, size, (void *)address);
}

/* Global, so that the verifier checks it once. Returns 0 when the walk is over. */
__noinline int step_toy_walk(uint32_t context)
{
    struct runtime_space *space = bpf_map_lookup_elem(&runtime_space, &context);
    struct toy_walk *walk = (struct toy_walk *)space;
    if (!space || !toy_step(walk, 0))
        return 0;

    if (bpf_map_lookup_elem(&sent_functions, &walk->key) ||
        !has_room_for_function(sizeof(walk->function)))
        return 1;

    struct toy_record record = {
        {RECORD_FUNCTION, walk->key, space->tenant, RUNTIME_TOY, sizeof(record.function)},
        walk->function};
    if (!bpf_ringbuf_output(&ring, &record, sizeof(record), BPF_RB_NO_WAKEUP))
        note_function_sent(&walk->key);
    return 1;
}

static long walk_toy_frame(uint32_t iteration, uint32_t *context)
{
    return !step_toy_walk(*context);
}

ASSERT_FITS_RUNTIME_SPACE(struct toy_walk);

static __always_inline void walk_toy_stack(const struct runtime_thread *thread,
                                           const struct runtime_process *process,
                                           struct runtime_space *space, struct runtime_chain *chain)
{
    struct toy_walk *walk = (struct toy_walk *)space;
    uint32_t context = thread->context;

    toy_start(walk, process, thread->record->lineage, 0);
    walk->count = thread->first;
    bpf_loop(RUNTIME_FRAME_LIMIT + 1, walk_toy_frame, &context, 0);
    chain->frame_count = walk->count - thread->first;
    chain->status = walk->status;
}
