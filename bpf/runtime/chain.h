/* Hosts a walker that is written with lib/runtime/chain/walk.h, for the current thread. */
#pragma once

#include "bpf/runtime/chain_memory.h"

/* The verifier needs a constant size for the room that a piece is read into. */
#define SMALL_PIECE_ROOM CHAIN_TEXT_LIMIT
#define MEDIUM_PIECE_ROOM (12U << 10)

enum chain_outcome {
    CHAIN_ENDED,
    CHAIN_STEPPED,
    CHAIN_MET_NEW_FUNCTION,
};

struct chain_record {
    struct function_record function;
    struct chain_header header;
};

static __always_inline uint64_t room_for_piece(uint64_t size)
{
    if (size <= SMALL_PIECE_ROOM)
        return SMALL_PIECE_ROOM;
    return size <= MEDIUM_PIECE_ROOM ? MEDIUM_PIECE_ROOM : CHAIN_PIECE_LIMIT;
}

#define read_piece(output, offset, size, address, room) \
    ({ \
        void *destination = bpf_dynptr_data(output, offset, room); \
        destination && !bpf_probe_read_user(destination, at_most(size, room), (void *)(address)); \
    })

/* Each piece's room may overlap the next piece, which is read after it. */
static __always_inline bool copy_pieces(struct bpf_dynptr *output, struct chain_walk *walk)
{
    /* In the map's memory, so that the verifier sees every way here as the same one. */
    volatile uint64_t *offset = &walk->copy.offset;

    *offset = sizeof(struct chain_record);
    for (int i = 0; i < CHAIN_PIECE_COUNT; i++) {
        uint64_t size = walk->copy.header.sizes[i];
        uint64_t address = walk->copy.addresses[i];

        if (size <= SMALL_PIECE_ROOM ? !read_piece(output, *offset, size, address, SMALL_PIECE_ROOM)
            : size <= MEDIUM_PIECE_ROOM
                ? !read_piece(output, *offset, size, address, MEDIUM_PIECE_ROOM)
                : !read_piece(output, *offset, size, address, CHAIN_PIECE_LIMIT))
            return false;
        *offset += ((volatile struct chain_header *)&walk->copy.header)->sizes[i];
    }
    return true;
}

/* Global, so that the verifier checks it once. If this fails, a later sample retries. */
__noinline int send_chain_function(uint32_t context, uint32_t runtime)
{
    struct runtime_space *space = bpf_map_lookup_elem(&runtime_space, &context);
    if (!space)
        return 0;

    struct chain_walk *walk = (struct chain_walk *)space;
    uint64_t size = 0;
    for (int i = 0; i < CHAIN_PIECE_COUNT; i++)
        size += walk->copy.header.sizes[i];
    if (walk->has_missed || !has_room_for_function(size))
        return 0;

    struct bpf_dynptr output;
    bpf_ringbuf_reserve_dynptr(&ring, sizeof(struct chain_record) + size + room_for_piece(size), 0,
                               &output);
    struct chain_record *record = bpf_dynptr_data(&output, 0, sizeof(*record));
    if (record) {
        record->function = (struct function_record){RECORD_FUNCTION, walk->key, space->tenant,
                                                    runtime, sizeof(record->header) + size};
        record->header = walk->copy.header;
    }
    if (!record || !copy_pieces(&output, walk)) {
        bpf_ringbuf_discard_dynptr(&output, 0);
        return 0;
    }

    bpf_ringbuf_submit_dynptr(&output, BPF_RB_NO_WAKEUP);
    note_function_sent(&walk->key);
    return 0;
}

static __always_inline void prepare_chain_walk(struct chain_walk *walk,
                                               const struct runtime_thread *thread,
                                               const struct runtime_process *process)
{
    __builtin_memcpy(walk->detail, process->detail, sizeof(walk->detail));
    walk->lineage = thread->record->lineage;
    walk->thread =
        (struct chain_thread){thread->captured->pointer, thread->pc, thread->position_register};
    walk->first = walk->count = thread->first;
    walk->status = RUNTIME_COMPLETE;

    const struct task_identity *task = &thread->record->task;
    walk->recall = (struct chain_recall){
        .process = hash_mix(hash_mix(walk->lineage, task->pid), task->stamp.start_time),
        .period = thread->record->time >> SENT_PERIOD_SHIFT};
}

/* Call for each frame that is added. Returns whether its function is to be described. */
static __always_inline bool note_chain_frame(struct chain_walk *walk)
{
    struct chain_recall *recall = &walk->recall;
    bool is_sent = recall->is_found || bpf_map_lookup_elem(&sent_functions, &walk->key);

    if (is_sent && !recall->is_fresh && recall->tag)
        remember_key(walk);
    recall->tag = 0;
    recall->is_found = recall->is_fresh = false;
    return !is_sent;
}

/* The first three are global, so that the verifier checks each once. */
#define DEFINE_CHAIN_PARTS(ID, prefix) \
    __noinline int begin_##prefix##_chain(uint32_t context) \
    { \
        struct chain_walk *walk = bpf_map_lookup_elem(&runtime_space, &context); \
\
        return walk && prefix##_begin(walk); \
    } \
\
    __noinline int describe_##prefix##_chain(uint32_t context) \
    { \
        struct chain_walk *walk = bpf_map_lookup_elem(&runtime_space, &context); \
        if (!walk) \
            return 0; \
\
        walk->has_missed = false; \
        __builtin_memset(&walk->copy, 0, sizeof(walk->copy)); \
        prefix##_describe(walk); \
        return 1; \
    } \
\
    __noinline int step_##prefix##_chain(uint32_t context) \
    { \
        struct chain_walk *walk = bpf_map_lookup_elem(&runtime_space, &context); \
        uint32_t count = walk ? walk->count : 0; \
        if (!walk || !prefix##_step(walk)) \
            return CHAIN_ENDED; \
        return walk->count != count && note_chain_frame(walk) ? CHAIN_MET_NEW_FUNCTION \
                                                              : CHAIN_STEPPED; \
    } \
\
    static long take_##prefix##_turn(uint32_t iteration, uint32_t *context) \
    { \
        int outcome = step_##prefix##_chain(*context); \
\
        if (outcome == CHAIN_MET_NEW_FUNCTION && describe_##prefix##_chain(*context)) \
            send_chain_function(*context, RUNTIME_##ID); \
        return outcome == CHAIN_ENDED; \
    }

/* Each such runtime's folder has one. It defines walk_PREFIX_stack. */
#define DEFINE_CHAIN_WALKER(ID, prefix) \
    DEFINE_CHAIN_PARTS(ID, prefix) \
\
    static __always_inline void walk_##prefix##_stack( \
        const struct runtime_thread *thread, const struct runtime_process *process, \
        struct runtime_space *space, struct runtime_chain *chain) \
    { \
        struct chain_walk *walk = (struct chain_walk *)space; \
\
        prepare_chain_walk(walk, thread, process); \
        if (begin_##prefix##_chain(thread->context) && \
            bpf_loop(CHAIN_STEP_LIMIT, take_##prefix##_turn, (void *)&thread->context, 0) == \
                CHAIN_STEP_LIMIT) \
            walk->status = RUNTIME_TOO_DEEP; \
        chain->frame_count = walk->count - walk->first; \
        chain->status = walk->status; \
    } \
    _Static_assert(sizeof(struct prefix##_walk) <= \
                       __builtin_offsetof(struct runtime_space, tenant), \
                   "it must end within the state")
