/*
 * Remembers the keys that walkers have worked out (chain_recall in lib/runtime/chain/walk.h). All
 * CPUs share the entries with no lock, so each has a checksum.
 */
#pragma once

#include "bpf/runtime/space.h"
#include "lib/runtime/chain/walk.h"

#define RECALLED_KEY_BITS 13
/* About a second. The collector keeps a function for several after it takes it out of the set. */
#define SENT_PERIOD_SHIFT 30

struct recalled_key {
    uint64_t checksum;
    uint64_t key;
    uint64_t address;
    uint32_t size;
    /* When the key was last seen to be in sent_functions. */
    uint32_t period;
};

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, 1 << RECALLED_KEY_BITS);
    __type(key, uint32_t);
    __type(value, struct recalled_key);
} recalled_keys SEC(".maps");

static __always_inline struct recalled_key *find_recalled_key(const struct chain_walk *walk)
{
    uint32_t slot = walk->recall.tag >> (64 - RECALLED_KEY_BITS);

    return bpf_map_lookup_elem(&recalled_keys, &slot);
}

static __always_inline uint64_t checksum_of(const struct chain_walk *walk, uint32_t period)
{
    const struct chain_bytes *code = &walk->recall.code;

    return hash_mix(hash_mix(hash_mix(walk->recall.tag, walk->key), code->address),
                    code->size << 32 | period);
}

/* Call only for a key that has been sent. */
static __always_inline void remember_key(const struct chain_walk *walk)
{
    const struct chain_recall *recall = &walk->recall;
    struct recalled_key *entry = find_recalled_key(walk);

    if (entry)
        *entry = (struct recalled_key){checksum_of(walk, recall->period), walk->key,
                                       recall->code.address, recall->code.size, recall->period};
}

UNWIND_INLINE bool chain_recall(struct chain_walk *walk, uint64_t tag, uint64_t address)
{
    struct chain_recall *recall = &walk->recall;
    uint64_t key = walk->key;

    recall->tag = hash_mix(recall->process, tag) | 1;
    const volatile struct recalled_key *entry = find_recalled_key(walk);
    if (!entry)
        return false;

    uint32_t period = entry->period;
    walk->key = entry->key;
    recall->code = (struct chain_bytes){entry->address, entry->size};
    if (entry->checksum == checksum_of(walk, period) &&
        address - recall->code.address <= recall->code.size) {
        recall->is_fresh = period == recall->period;
        recall->is_found = recall->is_fresh || bpf_map_lookup_elem(&sent_functions, &walk->key);
    }

    if (!recall->is_found)
        walk->key = key;
    return recall->is_found;
}
