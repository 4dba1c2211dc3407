/*
 * Adds up `alloc` since the daemon started, as Go's heap profiles report it. Scrapers subtract one
 * reading from the next, so a total here only ever grows, and is never moved to another stack. When
 * a tenant has used its share of the room, its new stacks count as lost instead.
 *
 * One thread adds slices, and any thread may read.
 */
#pragma once

#include <pthread.h>

#include "lib/base/clock.h"
#include "lib/base/hash/map.h"
#include "lib/profile/filter.h"

#define ALLOCATIONS_ENTRY_LIMIT (256U << 10)

/* Once room is short, a process is forgotten if no slice shows its memory for this long. */
#define ALLOCATIONS_PATIENCE (300 * SECOND)

struct allocations {
    pthread_mutex_t lock;
    /* Never sealed. NULL until a slice has the stream. */
    struct profile *profile;
    /* By the digest of a stack and its labels, the index of their total. */
    struct map totals;
    /* By the hash of a tenant's name, the entries that it has added. */
    struct map charges;
    /* The pids that have been seen since `swept_at`. */
    struct map seen;
    uint64_t swept_at;
};

#define ALLOCATIONS_INITIALIZER \
    { \
        .lock = PTHREAD_MUTEX_INITIALIZER \
    }

void allocations_deinit(struct allocations *allocations);

/* `now` is monotonic. */
void allocations_add(struct allocations *allocations, const struct profile *slice, uint64_t now);

/* Adds `alloc` to an empty profile as a level, so that merging slices into that leaves it alone. */
void allocations_read(struct allocations *allocations, const struct profile_filter *filter,
                      struct profile *target);
