/* The common case of the hooks, which adds a few instructions and then jumps to the allocator. */
#pragma once

#include "shim/heap/hooks/next.h"
#include "shim/heap/tracker.h"

void *allocation_sample(size_t size);
void allocation_release_and_free(void *block);

/* A thread's first allocation does not pass, so `next` is ready by the time that one does. */
static inline void *allocation_malloc(size_t size)
{
    return countdown_passes(size) ? next.malloc(size) : allocation_sample(size);
}

static inline void allocation_free(void *block)
{
    if (blocks_may_have(block))
        allocation_release_and_free(block);
    else
        next.free(block);
}
