/*
 * Keeps the daemon as a whole within its bound, though its parts' limits add up to more. While its
 * processes together hold too much, the budgets for slices, windows and answers are halved, up to
 * three times. docs/internals/budgets.md has the sums. Any thread may call it.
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

/* How often to halve a budget. The reading behind it is at most 0.1 seconds old. */
unsigned pressure_halvings(struct pressure *pressure, const struct collector_status *collector,
                           uint64_t now);
