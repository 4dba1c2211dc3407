/* Hosts a walker (walk.h) for a thread that is not running. A worker calls it. */
#pragma once

#include "lib/runtime/chain/walk.h"
#include "lib/runtime/runtime.h"

struct chain_walker {
    /* Of the struct that begins with a chain_walk. */
    size_t size;
    bool (*begin)(struct chain_walk *walk);
    bool (*step)(struct chain_walk *walk);
    void (*describe)(struct chain_walk *walk);
};

#define CHAIN_WALKER(prefix) \
    (&(struct chain_walker){sizeof(struct prefix##_walk), prefix##_begin, prefix##_step, \
                            prefix##_describe})

void chain_walk_stopped(const struct chain_walker *walker, struct runtime_stopped_walk *stopped);
