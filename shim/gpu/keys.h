/*
 * The GPU shim's keys (shim/common/keys.h), each of which is a hash of its data and of the epoch.
 * Any thread may call these functions.
 */
#pragma once

#include "shim/gpu/buffer.h"

/* What every key of an epoch starts from. */
static inline uint64_t key_salt(uint64_t epoch)
{
    return hash_mix(hash_mix(GPU_MAGIC, epoch), 0);
}

/* Returns the key of a name, which is sent if it has to be. It is cut at GPU_NAME_LIMIT. */
uint64_t key_of_name(enum gpu_record_type type, uint64_t salt, uint64_t detail, const char *text);
