/*
 * Walks the calling thread's frames in the runtimes that a collector has described to the shim
 * (lib/gpu/records.h). Other threads may be moving or freeing what those frames point to, so no
 * memory is read directly.
 */
#pragma once

#include "lib/gpu/records.h"
#include "lib/runtime/chain/walkers.h"
#include "shim/gpu/mirror.h"

#define CHAINS_RECALLED_BITS 13

/* See chain_recall. */
struct chains_recalled {
    uint64_t tag;
    uint64_t key;
    struct chain_bytes code;
};

/* One thread's. A zeroed one is ready. */
struct own_chains {
    /* The frames of all the chains, one chain after another. */
    union chain_space space;
    uint32_t chain_count;
    struct runtime_chain chains[RUNTIME_ATTACHMENT_LIMIT];

    /* The runtimes that were described when this salt was first used. */
    uint64_t salt;
    uint32_t runtime_count;
    struct runtime_process processes[RUNTIME_ATTACHMENT_LIMIT];
    struct loop_hints hints[RUNTIME_ATTACHMENT_LIMIT];

    bool is_sending;
    bool has_unsent_function;
    struct chains_recalled recalled[1U << CHAINS_RECALLED_BITS];
    struct mirror mirror;
};

/* Brings the runtimes up to date. */
void chains_learn(struct own_chains *own, uint64_t salt);

/*
 * Walks the runtimes that have a bit in `wanted`, by their place in `processes`. Returns the key of
 * the frames. If it is sending, it sends the functions that are new.
 */
uint64_t chains_walk(struct own_chains *own, uint32_t wanted, bool is_sending);

/* The chains as a path has them. */
size_t chains_size(const struct own_chains *own);
void chains_write(const struct own_chains *own, void *destination);
