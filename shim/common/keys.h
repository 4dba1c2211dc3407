/*
 * Lets the shim send repeated data once, and then refer to it by a key. A key is a hash of the data
 * and of the epoch. The set of sent keys may forget any key, which only causes that data to be sent
 * again. Any thread may call these functions.
 */
#pragma once

#include "lib/base/hash/mix.h"
#include "shim/common/buffer.h"

/* What every key of an epoch starts from. */
static inline uint64_t key_salt(uint64_t epoch)
{
    return hash_mix(hash_mix(GPU_MAGIC, epoch), 0);
}

/* Where the frames are, and how they stand among native ones, follow from the rest of a path. */
static inline uint64_t key_mix_frames(uint64_t key, const struct runtime_frame *frames,
                                      size_t count)
{
    for (const struct runtime_frame *frame = frames; frame < frames + count; frame++)
        key = hash_mix(key, frame->key + ((uint64_t)frame->position << 1 | frame->ends_run));
    return key;
}

bool key_was_sent(uint64_t key);

/* Commits the key's definition. Only then is it noted, so that no use of it can get ahead. */
void key_commit(uint64_t key, const struct reservation *reservation);

/* Returns the key of a name, which is sent if it has to be. It is cut at GPU_NAME_LIMIT. */
uint64_t key_of_name(enum gpu_record_type type, uint64_t salt, uint64_t detail, const char *text);
