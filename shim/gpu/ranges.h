/* The stack of NVTX ranges that one thread has pushed. Only that thread uses it. */
#pragma once

#include "lib/gpu/records.h"

struct range {
    const void *domain;
    uint64_t key;
    char name[GPU_RANGE_NAME_SIZE];
};

/* A zeroed one is ready. */
struct ranges {
    /* It goes on counting past the limit. */
    uint32_t count;
    /* How many of them have a key under this salt. */
    uint32_t keyed_count;
    uint64_t salt;
    struct range open[GPU_RANGE_LIMIT];
};

/* These return the range's depth from 0, or -1. Each domain nests apart; the default is NULL. */
int ranges_push(struct ranges *ranges, const char *domain, const char *text);
int ranges_pop(struct ranges *ranges, const char *domain);

/* The key of the innermost, or 0. Names are sent if they have to be. */
uint64_t ranges_key(struct ranges *ranges, uint64_t salt);
