#include "lib/runtime/python/asyncio/weak_set.h"

#include "lib/base/macros.h"

/* A table that was once full stays large. Only this many of its entries are searched. */
#define ENTRY_LIMIT 65536
#define SMALLEST_TABLE 8
#define TABLE_LIMIT (1ULL << 32)
#define TRY_LIMIT 3
/* A window is wide enough to have at least this many tasks on average. */
#define WINDOW_TASKS 4

struct entry {
    uint64_t key;
    /* -1 for an entry that has been removed. */
    int64_t hash;
};

struct table {
    uint64_t address;
    uint64_t size;
};

/* One of `count` equal parts of the table. */
struct part {
    uint64_t index;
    uint64_t count;
};

static struct table read_table(struct heap *heap, uint64_t set)
{
    remote_forget(heap->remote);
    return (struct table){heap_member(heap, set, SET_TABLE), heap_member(heap, set, SET_MASK) + 1};
}

/* A power of two, as the sizes of tables and parts are, so that windows tile a part. */
static uint64_t choose_width(struct part part, uint64_t table_size, uint64_t used)
{
    uint64_t most = MINIMUM(table_size, (uint64_t)ENTRY_LIMIT) / part.count;
    uint64_t width = 1;

    while (width < most && width * MINIMUM(used, table_size) < WINDOW_TASKS * table_size)
        width *= 2;
    return width;
}

/*
 * Lists the weak references in a random window on the part. Returns the window's weight, or 0 if
 * the table moved meanwhile, as it often does while tasks come and go.
 */
static double read_window(struct task_sampler *sampler, uint64_t set, struct part part,
                          struct task_addresses *references)
{
    struct heap *heap = sampler->chains->heap;
    struct table table = read_table(heap, set);

    if (table.size < SMALLEST_TABLE || table.size > TABLE_LIMIT || (table.size & (table.size - 1)))
        return 0;

    /* A table that has shrunk below one entry a part has each entry in several parts. */
    uint64_t width = choose_width(part, table.size, heap_member(heap, set, SET_USED));
    uint64_t choices = MAXIMUM(table.size / part.count / width, (uint64_t)1);
    uint64_t first =
        part.index * table.size / part.count + task_random(sampler->reading, choices) * width;
    AUTO_FREE struct entry *entries = memory_zeroed(width, sizeof(*entries));

    bool is_read = remote_read(heap->remote, entries, width * sizeof(*entries),
                               table.address + first * sizeof(*entries));
    struct table after = read_table(heap, set);
    if (!is_read || after.address != table.address || after.size != table.size)
        return 0;

    for (uint64_t i = 0; i < width; i++) {
        if (entries[i].key && entries[i].hash != -1)
            vector_push(references, entries[i].key);
    }
    return (double)table.size / (double)(part.count * width);
}

bool weak_set_sample(struct task_sampler *sampler, uint64_t set)
{
    struct heap *heap = sampler->chains->heap;
    AUTO_VECTOR struct task_addresses tasks = {0};

    /* Windows are kept small, so that a task is read soon after it is found. */
    uint64_t most =
        task_sampler_plan(sampler, MAXIMUM(read_table(heap, set).size / 4, (uint64_t)1));
    struct part part = {.count = task_sampler_plan(sampler, 1ULL << (63 - __builtin_clzll(most)))};
    sampler->is_crowded = heap_member(heap, set, SET_USED) > sampler->tasks_left;

    for (; part.index < part.count; part.index++) {
        double weight = 0;

        tasks.count = 0;
        for (int try = 0; try < TRY_LIMIT && weight == 0; try++)
            weight = read_window(sampler, set, part, &tasks);
        if (weight == 0)
            return false;

        task_sampler_take(sampler, &tasks, weight, chain_read_referent);
    }
    return true;
}
