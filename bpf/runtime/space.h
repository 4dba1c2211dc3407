/* The maps that every runtime's walker shares. */
#pragma once

#include "bpf/shared.h"
#include "lib/runtime/python/state.h"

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
