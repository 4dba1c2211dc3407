/*
 * Lets a shim send repeated data once, and then refer to it by a key. Each shim keeps its own set
 * of sent keys, and defines the last three functions. The set may forget any key, which only causes
 * that data to be sent again.
 */
#pragma once

#include "lib/base/hash/mix.h"
#include "lib/shim/definitions.h"

/* A record that is being written. Storing `word` at `start` finishes it. */
struct reservation {
    uint64_t *start;
    uint64_t word;
};

/* Where the frames are, and how they stand among native ones, follow from the rest of a path. */
static inline uint64_t key_mix_frames(uint64_t key, const struct runtime_frame *frames,
                                      size_t count)
{
    for (const struct runtime_frame *frame = frames; frame < frames + count; frame++)
        key = hash_mix(key, frame->key + ((uint64_t)frame->position << 1 | frame->ends_run));
    return key;
}

bool key_was_sent(uint64_t key);

/* Returns room for a shim_code and its parts, which must then be committed, or NULL. */
void *key_reserve_code(struct reservation *reservation, size_t size);

/* Commits the key's definition. Only then is it noted, so that no use of it can get ahead. */
void key_commit(uint64_t key, const struct reservation *reservation);
