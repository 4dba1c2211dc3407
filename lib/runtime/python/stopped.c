#include "lib/runtime/python/stopped.h"

#include "lib/proc/tasks.h"
#include "lib/runtime/python/code_copy.h"
#include "lib/runtime/python/walker.h"

UNWIND_INLINE bool python_read(const struct python_walk *walk, void *destination, uint64_t size,
                               uint64_t address)
{
    const struct runtime_stopped_walk *stopped = (const void *)walk->host;

    if (tasks_read_memory(stopped->tid, destination, size, address) == size)
        return true;
    memset(destination, 0, size);
    return false;
}

static void copy_code(const struct python_walk *walk, struct runtime_stopped_walk *stopped)
{
    AUTO_BUFFER struct buffer bytes = {0};

    python_copy_code(walk, &bytes);

    struct function_record record = {.key = walk->key,
                                     .tenant = stopped->process.tenant,
                                     .runtime = RUNTIME_PYTHON,
                                     .size = (uint32_t)bytes.count};
    buffer_append_value(&stopped->functions, record);
    buffer_append(&stopped->functions, bytes.items, bytes.count);
}

UNWIND_INLINE bool python_identify(struct python_walk *walk)
{
    struct runtime_stopped_walk *stopped = (void *)walk->host;

    if (!python_read_code(walk))
        return false;
    for (uint32_t i = 0; i < walk->count; i++) {
        if (walk->frames[i].key == walk->key)
            return true;
    }

    if (stopped->functions.count < RUNTIME_COPIED_FUNCTIONS_LIMIT)
        copy_code(walk, stopped);
    return true;
}

static void run(struct python_walk *walk)
{
    int searches = 0;
    int steps = 0;

    if (!python_start(walk))
        return;
    while (python_search(walk) && ++searches < PYTHON_SEARCH_LIMIT)
        continue;
    if (searches == PYTHON_SEARCH_LIMIT)
        walk->status = RUNTIME_UNREADABLE;

    if (walk->status || !walk->search.found || !python_enter_thread(walk, walk->search.found))
        return;

    while (!walk->status && python_step(walk)) {
        if (++steps == PYTHON_STEP_LIMIT)
            walk->status = RUNTIME_TOO_DEEP;
    }
}

void python_walk_stopped(struct runtime_stopped_walk *stopped)
{
    AUTO_FREE struct python_walk *walk = NEW(struct python_walk);

    memcpy(&walk->process, stopped->process.detail, sizeof(walk->process));
    walk->lineage = stopped->lineage;
    walk->thread = (struct python_thread){stopped->thread_pointer, stopped->stack_pointer,
                                          stopped->tid == stopped->pid, stopped->may_be_in_loop};
    walk->host = (uintptr_t)stopped;

    run(walk);
    vector_append(&stopped->frames, walk->frames, walk->count);
    stopped->status = walk->status;
}
