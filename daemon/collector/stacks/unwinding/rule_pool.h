/*
 * The pool of compiled unwind rules that BPF uses, stored as chunks (lib/unwind/rule.h) and shared
 * by all processes. Main thread only.
 *
 * The pool is a cache that fills one segment at a time. When filling moves to a new segment, the
 * segment after that one is emptied. So by the time that a segment is overwritten, no BPF walk can
 * still be reading its old contents.
 */
#pragma once

#include "bpf/abi.h"
#include "daemon/collector/kernel/maps.h"
#include "lib/base/hash/map.h"
#include "lib/base/vector.h"

#define RULE_POOL_SEGMENTS 8

struct pooled_chunk {
    struct chunk_key key;
    uint32_t hash;
};

struct rule_pool {
    /* Those of the current segment. No other is mapped, so as not to count in our memory too. */
    uint32_t *words;
    int memory_map;
    struct kernel_map index_map;
    struct map by_key;
    VECTOR(struct pooled_chunk *) segments[RULE_POOL_SEGMENTS];
    uint32_t segment;
    uint32_t words_used;
    uint64_t segment_begun_at;
    /* Changes whenever a chunk is dropped or refused. */
    uint32_t epoch;
};

int rule_pool_init(struct rule_pool *pool, int memory_map, struct kernel_map index_map);
void rule_pool_deinit(struct rule_pool *pool);

/* Adds or replaces a chunk. Fails with -EBADMSG if the sizes make no sense. */
int rule_pool_add(struct rule_pool *pool, struct chunk_key key, uint32_t row_count,
                  const void *words, size_t size);

/* Drops the chunks of the handles that are keys of `files`, which no new walk will ask for. */
void rule_pool_drop_files(struct rule_pool *pool, const struct map *files);

/* Has every walk stop in this chunk, with no further misses. */
void rule_pool_add_dead_end(struct rule_pool *pool, struct chunk_key key);
