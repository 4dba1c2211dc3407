/*
 * What the BPF walkers of all language runtimes share: their scratch space, their maps, and the
 * rules for sending a function's bytes to the collector.
 */
#pragma once

#include "bpf/shared.h"

#define LARGE_FUNCTION (16U << 10)

/* The keys of the functions that have been sent. The collector removes those that it forgets. */
struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __uint(max_entries, SENT_FUNCTION_LIMIT);
    __type(key, uint64_t);
    __type(value, uint8_t);
} sent_functions SEC(".maps");

struct runtime_space {
    struct runtime_frame frames[RUNTIME_FRAME_LIMIT];
    /* It holds whatever the last walker left. */
    uint8_t state[RUNTIME_STATE_SIZE];

    /* Who is charged for the functions. */
    uint64_t tenant;
    struct runtime_list list;
    struct runtime_chain chains[RUNTIME_ATTACHMENT_LIMIT];
};

/* A walker may treat the space as a struct of its own, if that passes this. */
#define ASSERT_FITS_RUNTIME_SPACE(walk) \
    _Static_assert(__builtin_offsetof(walk, frames) == 0 && \
                       sizeof(walk) <= __builtin_offsetof(struct runtime_space, tenant), \
                   "it begins with the frames, and ends within the state")

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, CAPTURE_CONTEXT_COUNT);
    __type(key, uint32_t);
    __type(value, struct runtime_space);
} runtime_space SEC(".maps");

/* The thread whose stacks are being taken. It is in the current process. */
struct captured_thread {
    /* The address of its task_struct. */
    uint64_t task;
    uint64_t start_time;
    /* Its pthread_self(). */
    uint64_t pointer;
    bool is_main;
    /* It is not the current thread, and its registers have already been read. */
    bool is_other;
};

/* What a walker is told of that thread. */
struct runtime_thread {
    const struct captured_thread *captured;
    uint64_t stack_pointer;
    uint64_t pc;
    const struct sample_record *record;
    /* The record's user frames. */
    const struct unwind_frame *native;
    /* The register that loop_hints names, in the innermost call of the loop, or 0. */
    uint64_t position_register;
    uint32_t context;
    /* The first of the space's frames that is free. At least one is. */
    uint32_t first;
};

/* Each runtime's folder defines one. It adds frames, and sets the chain's count and status. */
#define WALKER_DECLARATION(X, ID, prefix, ...) \
    static __always_inline void walk_##prefix##_stack( \
        const struct runtime_thread *thread, const struct runtime_process *process, \
        struct runtime_space *space, struct runtime_chain *chain);
CHAINED_RUNTIMES(WALKER_DECLARATION, )

/* One stack of new functions could fill the ring. A later sample sends those that are left. */
static __always_inline bool has_room_for_function(uint64_t size)
{
    return bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) <=
           settings.ring_size / 8 * (size > LARGE_FUNCTION ? 3 : 6);
}

/* Call once its record is in the ring, so that no sample with the key can come before that. */
static __always_inline void note_function_sent(const uint64_t *key)
{
    uint8_t present = 1;

    bpf_map_update_elem(&sent_functions, key, &present, BPF_ANY);
}
