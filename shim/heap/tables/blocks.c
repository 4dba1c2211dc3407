#include "shim/heap/tables/blocks.h"

#include "lib/base/hash/mix.h"
#include "shim/common/memory.h"

/*
 * A block goes in the first level that has room in its bucket. Each level is four times as large as
 * the last, so the table grows without moving anything.
 */
#define LEVEL_LIMIT 8
#define FIRST_LEVEL_BITS 7
#define WAYS 8

struct bucket {
    _Alignas(64) const void *_Atomic blocks[WAYS];
    struct holding holdings[WAYS];
};

struct place {
    struct bucket *bucket;
    size_t way;
};

uint8_t blocks_filter[BLOCKS_FILTER_SIZE];
static struct bucket *_Atomic levels[LEVEL_LIMIT];

static unsigned bits_of(size_t level)
{
    return FIRST_LEVEL_BITS + 2 * (unsigned)level;
}

/* A way in one of a block's buckets that holds `wanted`. Its bucket is NULL if there is none. */
static struct place find_way(const void *block, const void *wanted)
{
    uint64_t hash = hash_mix(0, (uintptr_t)block) * HASH_MULTIPLIER;

    for (size_t level = 0; level < LEVEL_LIMIT && levels[level]; level++) {
        struct bucket *bucket = &levels[level][hash >> (64 - bits_of(level))];

        for (size_t way = 0; way < WAYS; way++) {
            if (atomic_load_explicit(&bucket->blocks[way], memory_order_acquire) == wanted)
                return (struct place){bucket, way};
        }
    }
    return (struct place){0};
}

struct holding *blocks_find(const void *block)
{
    struct place place = block ? find_way(block, block) : (struct place){0};

    return place.bucket ? &place.bucket->holdings[place.way] : NULL;
}

static void add_level(void)
{
    size_t level = 0;

    while (level < LEVEL_LIMIT && levels[level])
        level++;
    if (level < LEVEL_LIMIT)
        levels[level] = memory_map(sizeof(struct bucket) << bits_of(level));
}

static void count_in_filter(const void *block, int change)
{
    uint8_t *count = blocks_filter_place(block);

    if (*count != UINT8_MAX)
        __atomic_store_n(count, (uint8_t)(*count + change), __ATOMIC_RELEASE);
}

bool blocks_add(const void *block, struct holding holding)
{
    struct place place = find_way(block, NULL);

    if (!place.bucket) {
        add_level();
        place = find_way(block, NULL);
    }
    if (!place.bucket)
        return false;

    place.bucket->holdings[place.way] = holding;
    count_in_filter(block, 1);
    atomic_store_explicit(&place.bucket->blocks[place.way], block, memory_order_release);
    return true;
}

bool blocks_remove(const void *block, struct holding *holding)
{
    struct place place = find_way(block, block);
    if (!place.bucket)
        return false;

    *holding = place.bucket->holdings[place.way];
    atomic_store_explicit(&place.bucket->blocks[place.way], NULL, memory_order_release);
    count_in_filter(block, -1);
    return true;
}

void blocks_visit(holding_visitor *visit, void *context)
{
    for (size_t level = 0; level < LEVEL_LIMIT && levels[level]; level++) {
        for (size_t i = 0; i < (size_t)WAYS << bits_of(level); i++) {
            const struct bucket *bucket = &levels[level][i / WAYS];

            if (bucket->blocks[i % WAYS])
                visit(context, &bucket->holdings[i % WAYS]);
        }
    }
}
