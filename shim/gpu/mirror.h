/*
 * Reads memory that other threads may be freeing, with few system calls for each pass over it.
 * A pass nearly always needs the same blocks as the previous pass, so the mirror fetches all of
 * those at the start.
 */
#pragma once

#include "shim/gpu/gather.h"

#define MIRROR_BLOCK_SIZE 256
#define MIRROR_BLOCK_LIMIT 8192
#define MIRROR_INDEX_SIZE (2 * MIRROR_BLOCK_LIMIT)

/* One thread's. A zeroed one is ready. */
struct mirror {
    size_t count;
    /* Whether all that the last pass read is here. */
    bool is_complete;
    struct iovec sources[MIRROR_BLOCK_LIMIT];
    bool is_used[MIRROR_BLOCK_LIMIT];
    /* By a hash of its address, a block's place from 1. */
    uint16_t index[MIRROR_INDEX_SIZE];
    /* Each block's entry in the index. Clearing only these is quicker than clearing them all. */
    uint16_t *entries[MIRROR_BLOCK_LIMIT];
    uint8_t blocks[MIRROR_BLOCK_LIMIT][MIRROR_BLOCK_SIZE];
    uint8_t fresh[MIRROR_BLOCK_LIMIT][MIRROR_BLOCK_SIZE];
};

/* Fetches what the last pass read. Returns false if another would read just the same. */
bool mirror_refresh(struct mirror *mirror);

/* Call after mirror_refresh. */
void mirror_begin_pass(struct mirror *mirror);

/* If not all of it can be read, the destination is zeroed. */
bool mirror_read(struct mirror *mirror, void *destination, uint64_t size, uint64_t address);
