/*
 * The shim's side of the memory that it shares with collectors (lib/gpu/records.h). Any thread may
 * write records.
 */
#pragma once

#include <stddef.h>

#include "lib/gpu/records.h"
#include "shim/common/keys.h"

/* NULL until it has been created, and in a forked child. */
extern struct gpu_header *shared;

int buffer_create(void);

/* For a forked child, which must not write to its parent's. */
void buffer_abandon(void);

/* Returns room for `size` bytes, which must then be committed, or NULL if the ring is full. */
void *buffer_reserve(struct reservation *reservation, enum gpu_record_type type, size_t size);

static inline void buffer_commit(const struct reservation *reservation)
{
    __atomic_store_n(reservation->start, reservation->word, __ATOMIC_RELEASE);
}

static inline void buffer_count(enum gpu_counter counter, uint64_t amount)
{
    atomic_fetch_add_explicit(&shared->counters[counter], amount, memory_order_relaxed);
}

/* For each tick of one thread. Evicts readers that have stopped, and says if any is left. */
bool buffer_watch_readers(unsigned patience_in_ticks);

/* Discards the records, and gives their memory back. */
void buffer_empty(void);
