/*
 * Scratch space for probe hits. Probes can nest without limit: a probe in user code can be
 * preempted by another thread's probe, and any probe can be interrupted by one in the kernel. So
 * each CPU has several capture contexts, and a hit claims a free one.
 */
#pragma once

#include "bpf/targets.h"

struct probe_scratch {
    uint64_t is_claimed;
    struct probe_hit hit;
    char data[PROBE_DATA_LIMIT];
};

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, uint32_t);
    __type(value, struct probe_scratch);
} probe_space SEC(".maps");

static __always_inline struct probe_scratch *probe_scratch(uint32_t context)
{
    uint32_t index = context - CAPTURE_CONTEXT_COUNT;

    return bpf_map_lookup_elem(&probe_space, &index);
}

/* The hit and its data. */
static __always_inline uint64_t probe_hit_size(const struct probe_scratch *scratch)
{
    return sizeof(scratch->hit) + at_most(scratch->hit.size, PROBE_DATA_LIMIT);
}

/* Returns 0 if all are in use. A program stays on its CPU even while it is preempted. */
static __always_inline uint32_t claim_probe_context(void)
{
    for (uint32_t i = 0; i < settings.probe_context_count && i < PROBE_CONTEXT_LIMIT; i++) {
        struct probe_scratch *scratch = probe_scratch(CAPTURE_CONTEXT_COUNT + i);

        if (scratch && !__sync_lock_test_and_set(&scratch->is_claimed, 1))
            return CAPTURE_CONTEXT_COUNT + i;
    }
    return 0;
}

static __always_inline void release_probe_context(struct probe_scratch *scratch)
{
    __asm__ volatile("" ::: "memory");
    scratch->is_claimed = 0;
}
