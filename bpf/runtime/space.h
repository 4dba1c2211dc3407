/* What every runtime's walker shares: its maps, and the rules for sending functions. */
#pragma once

#include "bpf/shared.h"
#include "lib/runtime/python/state.h"

#define LARGE_FUNCTION (16U << 10)

/* By lineage, so that a forked child is known before the collector has heard of it. */
struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, RUNTIME_PROCESS_LIMIT);
    __type(key, uint64_t);
    __type(value, struct runtime_process);
} runtime_processes SEC(".maps");

/* The keys of the functions that have been sent. The collector removes those that it forgets. */
struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __uint(max_entries, SENT_FUNCTION_LIMIT);
    __type(key, uint64_t);
    __type(value, uint8_t);
} sent_functions SEC(".maps");

#define WALK_MEMBER(ID, prefix, X) struct prefix##_walk prefix;

struct runtime_space {
    /* It comes first, so a walker may look up its own struct in the map. */
    union {
        RUNTIMES(WALK_MEMBER, )
    };
    uint64_t tenant;
};

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, CAPTURE_CONTEXT_COUNT);
    __type(key, uint32_t);
    __type(value, struct runtime_space);
} runtime_space SEC(".maps");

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
