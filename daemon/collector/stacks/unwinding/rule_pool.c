#include "daemon/collector/stacks/unwinding/rule_pool.h"

#include <sys/mman.h>

#include "daemon/collector/kernel/sizes.h"
#include "lib/base/clock.h"
#include "lib/base/hash/index.h"

#define SEGMENT_WORDS (sizes_of_host()->rule_words / RULE_POOL_SEGMENTS)
#define SEGMENT_SIZE (SEGMENT_WORDS * sizeof(uint32_t))
#define SEGMENT_CHUNKS (sizes_of_host()->rule_chunks / RULE_POOL_SEGMENTS)

/* Far longer than any walk, even on a virtual CPU that its host keeps waiting. */
#define GRACE_PERIOD (100 * MILLISECOND)

static uint64_t map_key(struct chunk_key key)
{
    return (uint64_t)key.file << 32 | key.number;
}

static int enter_segment(struct rule_pool *pool, uint32_t segment)
{
    void *memory = mmap(NULL, SEGMENT_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, pool->memory_map,
                        (off_t)(segment * SEGMENT_SIZE));

    if (memory == MAP_FAILED)
        return -errno;

    if (pool->words)
        munmap(pool->words, SEGMENT_SIZE);
    pool->words = memory;
    pool->segment = segment;
    pool->words_used = 0;
    return 0;
}

int rule_pool_init(struct rule_pool *pool, int memory_map, struct kernel_map index_map)
{
    *pool = (struct rule_pool){.memory_map = memory_map, .index_map = index_map, .epoch = 1};
    return enter_segment(pool, 0);
}

static void empty_segment(struct rule_pool *pool, uint32_t segment)
{
    vector_for_each(&pool->segments[segment], entry) {
        struct pooled_chunk *chunk = *entry;

        if (map_get(&pool->by_key, map_key(chunk->key)) == chunk) {
            kernel_map_remove(&pool->index_map, &chunk->key);
            map_remove(&pool->by_key, map_key(chunk->key));
            pool->epoch++;
        }
        free(chunk);
    }
    vector_deinit(&pool->segments[segment]);
}

void rule_pool_deinit(struct rule_pool *pool)
{
    map_deinit(&pool->by_key);
    for (uint32_t segment = 0; segment < RULE_POOL_SEGMENTS; segment++)
        empty_segment(pool, segment);
    if (pool->words)
        munmap(pool->words, SEGMENT_SIZE);
}

static bool make_room(struct rule_pool *pool, uint32_t word_count)
{
    if (pool->words_used + word_count <= SEGMENT_WORDS &&
        pool->segments[pool->segment].count < SEGMENT_CHUNKS)
        return true;

    uint64_t now = clock_now();
    if (now < pool->segment_begun_at + GRACE_PERIOD ||
        enter_segment(pool, (pool->segment + 1) % RULE_POOL_SEGMENTS))
        return false;

    pool->segment_begun_at = now;
    empty_segment(pool, (pool->segment + 1) % RULE_POOL_SEGMENTS);
    return true;
}

static bool store(struct rule_pool *pool, const struct pooled_chunk *chunk, uint32_t row_count,
                  const void *words, uint32_t word_count)
{
    if (!make_room(pool, word_count))
        return false;

    struct chunk_place place = {pool->segment * SEGMENT_WORDS + pool->words_used, row_count};
    memcpy(&pool->words[pool->words_used], words, word_count * sizeof(uint32_t));
    if (kernel_map_set(&pool->index_map, &chunk->key, &place))
        return false;

    struct pooled_chunk *kept = memory_copy(chunk, sizeof(*chunk));
    pool->words_used += word_count;
    vector_push(&pool->segments[pool->segment], kept);
    map_set(&pool->by_key, map_key(chunk->key), kept);
    return true;
}

int rule_pool_add(struct rule_pool *pool, struct chunk_key key, uint32_t row_count,
                  const void *words, size_t size)
{
    size_t word_count = size / sizeof(uint32_t);

    /* The contents need no check: the verifier has proved the walker safe on any. */
    if (word_count > MINIMUM(CHUNK_WORD_LIMIT, SEGMENT_WORDS) || row_count == 0 ||
        row_count >= word_count)
        return -EBADMSG;

    struct pooled_chunk chunk = {key, hash_bytes(words, size)};
    const struct pooled_chunk *present = map_get(&pool->by_key, map_key(key));
    if ((!present || present->hash != chunk.hash) &&
        !store(pool, &chunk, row_count, words, (uint32_t)word_count))
        pool->epoch++;
    return 0;
}

void rule_pool_drop_files(struct rule_pool *pool, const struct map *files)
{
    const struct pooled_chunk *chunk;

    if (files->count == 0)
        return;

    map_for_each(&pool->by_key, chunk) {
        if (map_get(files, chunk->key.file)) {
            kernel_map_remove(&pool->index_map, &chunk->key);
            map_remove(&pool->by_key, map_key(chunk->key));
        }
    }
}

void rule_pool_add_dead_end(struct rule_pool *pool, struct chunk_key key)
{
    const struct {
        uint32_t row;
        struct unwind_rule rule;
    } chunk = {.rule.kind = RULE_CORRUPT};

    rule_pool_add(pool, key, 1, &chunk, sizeof(chunk));
}
