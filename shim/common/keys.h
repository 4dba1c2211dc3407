/*
 * What repeats is sent once, and then named by a key: a hash of it and of the epoch. The set of
 * keys that have been sent may forget any of them, which costs only sending that again. Any thread.
 */
#pragma once

#include "lib/base/hash/mix.h"
#include "shim/common/buffer.h"

/* What every key of an epoch starts from. */
static inline uint64_t key_salt(uint64_t epoch)
{
    return hash_mix(hash_mix(GPU_MAGIC, epoch), 0);
}

bool key_was_sent(uint64_t key);

/* Commits the key's definition. Only then is it noted, so that no use of it can get ahead. */
void key_commit(uint64_t key, const struct reservation *reservation);

/* Returns the key of a name, which is sent if it has to be. It is cut at GPU_NAME_LIMIT. */
uint64_t key_of_name(enum gpu_record_type type, uint64_t salt, uint64_t detail, const char *text);
