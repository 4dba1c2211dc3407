/*
 * Stores the unwind rules that have been learned for one process's generated code, which has no
 * file. They are kept as chunks, by address. Such code gets replaced, so the newest rule for an
 * address wins.
 */
#pragma once

#include "lib/unwind/source.h"

#define GENERATED_FAILURE_SLOTS 1024

struct generated_chunk {
    struct chunk chunk;
    /* For the owner. It is 0 whenever the chunk has changed. */
    uint32_t mark;
};

/* A zeroed one is empty. */
struct generated_code {
    /* By number, struct generated_chunk. */
    struct map chunks;
    size_t chunk_bytes;

    /* By a hash of the address. */
    uint8_t failures[GENERATED_FAILURE_SLOTS];
};

void generated_deinit(struct generated_code *code);

/* NULL if nothing has been learned in the chunk of this address. */
struct generated_chunk *generated_chunk_at(const struct generated_code *code, uint64_t address);

struct unwind_rule generated_rule_at(const struct generated_code *code, uint64_t address);

/* Counts a search that found no rule. Returns whether there have been enough to give up. */
bool generated_count_failure(struct generated_code *code, uint64_t address);

void generated_learn(struct generated_code *code, const struct learned_rule *rules, size_t count);
