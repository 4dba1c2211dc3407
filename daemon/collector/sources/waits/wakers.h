/* Holds a waker's stacks until the sample arrives for the wait that it ended. Main thread only. */
#pragma once

#include "daemon/collector/stacks/stacks.h"
#include "lib/base/shares/holdings.h"

struct wakers {
    const struct landmarks *landmarks;
    /* By the waiter's tid, or by the `waker` that several waits share. */
    struct map held;
    /* Bytes, by the waker's tenant. */
    struct holdings sizes;
};

/* Takes the stacks, and keeps of them what really belongs to the waker. */
void wakers_hold(struct wakers *wakers, struct stacks *waker);

/* Hands over the waker of a wait, or NULL. */
struct stacks *wakers_take(struct wakers *wakers, const struct wait_span *wait);

/* Drops those whose waiter's sample was lost. */
void wakers_sweep(struct wakers *wakers, uint64_t now);
