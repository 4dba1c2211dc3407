/*
 * Finds the event loops that a process's threads are running. Only their tasks count. A forked
 * child has copies of all its parent's tasks, which look suspended for ever, but it does not run
 * their loop.
 */
#pragma once

#include "lib/runtime/python/asyncio/heap.h"

/* A zeroed one is empty. */
struct running_loops {
    /* Their addresses, as keys. */
    struct map known;
    /* Without the module _asyncio, threads keep their loops elsewhere, so every loop counts. */
    bool is_unknown;
};

/* `thread` is the address of a thread state. */
void running_loops_add(struct running_loops *loops, struct heap *heap, uint64_t thread,
                       uint64_t own_pid);

static inline bool running_loops_has(const struct running_loops *loops, uint64_t loop)
{
    return loops->is_unknown || map_get(&loops->known, loop);
}
