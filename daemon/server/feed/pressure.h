/*
 * Keeps the whole daemon within its memory bound, although the limits of its parts add up to more.
 * While its processes together use too much memory, the budgets for slices, windows and answers are
 * halved, up to three times. docs/internals/budgets.md has the numbers. Any thread may call it.
 */
#pragma once

#include <pthread.h>

#include "lib/ipc/collector_messages.h"

struct pressure {
    pthread_mutex_t lock;
    unsigned halvings;
    /* Monotonic. */
    uint64_t next_reading;
    uint64_t next_line;
};

/* How many times to halve a budget, going by a memory reading that is at most 0.1 seconds old. */
unsigned pressure_halvings(struct pressure *pressure, const struct collector_status *collector,
                           uint64_t now);
