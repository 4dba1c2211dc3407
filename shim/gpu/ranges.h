/* Follows the NVTX ranges that each thread has pushed, even before cuInit. */
#pragma once

#include "lib/gpu/records.h"

#define RANGE_NAME_SIZE 256

struct range {
    const void *domain;
    uint64_t key;
    char name[RANGE_NAME_SIZE];
};

/* One thread's. A zeroed one is ready. */
struct ranges {
    /* It goes on counting past the limit. */
    uint32_t count;
    /* How many of them have a key under this salt. */
    uint32_t keyed_count;
    uint64_t salt;
    struct range open[GPU_RANGE_LIMIT];
};

/* Takes NVTX's function that gives its tables. Returns whether ours are now in them. */
bool ranges_connect(const void *(*get_table)(uint32_t id));

/* The key of the innermost, or 0. Names are sent if they have to be. */
uint64_t ranges_key(struct ranges *ranges, uint64_t salt);
