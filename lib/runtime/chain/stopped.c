#include "lib/runtime/chain/stopped.h"

#include "lib/proc/tasks.h"

bool chain_read(struct chain_walk *walk, void *destination, uint64_t size, uint64_t address)
{
    const struct runtime_stopped_walk *stopped = (const void *)walk->host;

    if (tasks_read_memory(stopped->tid, destination, size, address) == size)
        return true;

    memset(destination, 0, size);
    walk->has_missed = true;
    return false;
}

/* A walk of a stopped thread is too rare to gain from it. */
bool chain_recall(struct chain_walk *walk, uint64_t tag, uint64_t address)
{
    (void)walk;
    (void)tag;
    (void)address;
    return false;
}

static bool is_repeated(const struct chain_walk *walk)
{
    for (uint32_t i = 0; i + 1 < walk->count; i++) {
        if (walk->frames[i].key == walk->key)
            return true;
    }
    return false;
}

/* If a piece cannot be read, the function is left for a later walk. */
static void copy_function(struct chain_walk *walk, struct runtime_stopped_walk *stopped)
{
    AUTO_BUFFER struct buffer bytes = {0};

    buffer_append_value(&bytes, walk->copy.header);
    for (size_t i = 0; i < CHAIN_PIECE_COUNT; i++) {
        size_t size = walk->copy.header.sizes[i];

        vector_reserve(&bytes, size);
        if (size > 0 && !chain_read(walk, bytes.items + bytes.count, size, walk->copy.addresses[i]))
            return;
        bytes.count += size;
    }

    struct function_record record = {0, walk->key, stopped->process.tenant,
                                     (uint32_t)stopped->process.runtime, (uint32_t)bytes.count};
    buffer_append_value(&stopped->functions, record);
    buffer_append(&stopped->functions, bytes.items, bytes.count);
}

/* Returns false when the walk is over. */
static bool advance(const struct chain_walker *walker, struct chain_walk *walk,
                    struct runtime_stopped_walk *stopped)
{
    uint32_t count = walk->count;

    if (!walker->step(walk))
        return false;
    if (walk->count == count || is_repeated(walk) ||
        stopped->functions.count >= RUNTIME_COPIED_FUNCTIONS_LIMIT)
        return true;

    if (chain_walker_describe(walker, walk))
        copy_function(walk, stopped);
    return true;
}

void chain_walk_stopped(const struct chain_walker *walker, struct runtime_stopped_walk *stopped)
{
    AUTO_FREE struct chain_walk *walk = memory_zeroed(1, sizeof(union chain_space));

    memcpy(walk->detail, stopped->process.detail, sizeof(walk->detail));
    walk->lineage = stopped->lineage;
    walk->thread = (struct chain_thread){stopped->thread_pointer, stopped->pc,
                                         .is_in_call = stopped->is_asleep};
    walk->host = (uintptr_t)stopped;

    bool has_more = walker->begin(walk);
    for (int steps = 0; has_more && steps < CHAIN_STEP_LIMIT; steps++)
        has_more = advance(walker, walk, stopped);

    vector_append(&stopped->frames, walk->frames, walk->count);
    stopped->status = has_more ? RUNTIME_TOO_DEEP : walk->status;
}
