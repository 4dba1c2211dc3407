/* Hosts a walker that is written with lib/runtime/chain/walk.h, for the current thread. */
#pragma once

#include "bpf/runtime/chain_memory.h"

/* The verifier needs a constant size for the room that a piece is read into. */
#define SMALL_PIECE_ROOM CHAIN_TEXT_LIMIT
#define MEDIUM_PIECE_ROOM (12U << 10)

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
    volatile uint64_t *offset = &walk->copy.round;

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

/* Global, so that the verifier checks it once. If a piece cannot be read, a later sample retries.
 */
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
    walk->thread = (struct chain_thread){arch_thread_pointer(thread->task), thread->pc,
                                         thread->position_register};
    walk->first = walk->count = thread->first;
    walk->status = RUNTIME_COMPLETE;
    walk->round_count = 0;
    walk->is_describing = false;

    const struct task_identity *task = &thread->record->task;
    walk->recall = (struct chain_recall){
        .process = hash_mix(hash_mix(walk->lineage, task->pid), task->stamp.start_time),
        .period = thread->record->time >> SENT_PERIOD_SHIFT};
}

static __always_inline void note_chain_step(struct chain_walk *walk, uint32_t earlier_count)
{
    if (walk->count == earlier_count)
        return;

    if (!walk->recall.is_fresh && !bpf_map_lookup_elem(&sent_functions, &walk->key)) {
        /* A key that was recalled has just been withdrawn, and the walker has not read its code. */
        walk->is_describing = !walk->recall.is_found && walk->round_count < CHAIN_ROUND_LIMIT;
        walk->has_missed = false;
        __builtin_memset(&walk->copy, 0, sizeof(walk->copy));
    } else if (!walk->recall.is_fresh && walk->recall.tag) {
        remember_key(walk);
    }
    walk->recall.tag = 0;
    walk->recall.is_found = walk->recall.is_fresh = false;
}

/* Global, so that the verifier checks it once. */
#define DEFINE_CHAIN_PART(prefix, part) \
    __noinline int part##_##prefix##_chain(uint32_t context) \
    { \
        struct chain_walk *walk = bpf_map_lookup_elem(&runtime_space, &context); \
\
        return walk && prefix##_##part(walk); \
    }

#define DEFINE_CHAIN_TURN(ID, prefix) \
    __noinline int advance_##prefix##_chain(uint32_t context) \
    { \
        struct chain_walk *walk = bpf_map_lookup_elem(&runtime_space, &context); \
        if (!walk) \
            return 0; \
\
        uint32_t count = walk->count; \
        if (!walk->is_describing) { \
            if (!prefix##_step(walk)) \
                return 0; \
            note_chain_step(walk, count); \
        } else if (describe_##prefix##_chain(context)) { \
            walk->copy.round++; \
            walk->round_count++; \
        } else { \
            walk->is_describing = false; \
            send_chain_function(context, RUNTIME_##ID); \
        } \
        return 1; \
    } \
\
    static long take_##prefix##_turn(uint32_t iteration, uint32_t *context) \
    { \
        return !advance_##prefix##_chain(*context); \
    }

/* Each such runtime's folder has one. It defines walk_PREFIX_stack. */
#define DEFINE_CHAIN_WALKER(ID, prefix) \
    DEFINE_CHAIN_PART(prefix, begin) \
    DEFINE_CHAIN_PART(prefix, describe) \
    DEFINE_CHAIN_TURN(ID, prefix) \
\
    static __always_inline void walk_##prefix##_stack( \
        const struct runtime_thread *thread, const struct runtime_process *process, \
        struct runtime_space *space, struct runtime_chain *chain) \
    { \
        struct chain_walk *walk = (struct chain_walk *)space; \
        uint32_t context = thread->context; \
\
        prepare_chain_walk(walk, thread, process); \
        if (begin_##prefix##_chain(context) && \
            bpf_loop(CHAIN_TURN_LIMIT, take_##prefix##_turn, &context, 0) == CHAIN_TURN_LIMIT) \
            walk->status = RUNTIME_TOO_DEEP; \
        chain->frame_count = walk->count - walk->first; \
        chain->status = walk->status; \
    } \
    _Static_assert(sizeof(struct prefix##_walk) <= \
                       __builtin_offsetof(struct runtime_space, tenant), \
                   "it must end within the state")
