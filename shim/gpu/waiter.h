/*
 * Finds the waiter, the thread that is waiting in PyTorch's backward(), and walks its Python
 * frames. PyTorch launches a backward pass from its own threads while the thread that asked for it
 * waits. Other threads may be running or exiting meanwhile, so their memory is never read directly.
 */
#pragma once

#include "lib/runtime/python/state.h"
#include "shim/gpu/mirror.h"

#define WAITER_CODE_COUNT 4096

/* How surely a thread whose innermost function this is waits for a backward pass. */
enum waiter_rank {
    WAITER_NOT,
    WAITER_BY_NAME,
    WAITER_IN_AUTOGRAD,
};

struct waiter_code {
    /* Of its address, and of that with the count of frees there. */
    uint64_t place;
    uint64_t check;
    uint64_t key;

    enum waiter_rank rank;
};

/* One thread's. A zeroed one is ready. */
struct waiter {
    struct python_walk walk;

    /* The last result, which holds while the mirror and the version are unchanged. */
    uint64_t key;
    uint64_t version;
    /* The state that the last search found the calling thread itself to be running, or 0. */
    uint64_t running_state;
    uint64_t running_anchor;
    /* Of the last code object that was identified. */
    enum waiter_rank rank;
    struct waiter_code known[WAITER_CODE_COUNT];
    struct mirror mirror;
};

/* Returns the frames' key, or 0 unless just one thread waits. If needed, they are in `walk`. */
uint64_t waiter_walk(struct waiter *waiter, uint64_t salt, bool needs_frames);
