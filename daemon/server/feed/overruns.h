/*
 * Remembers the tenants that recently went over a share, for the log and /status. It has its own
 * lock, so any thread may call these functions. A zeroed struct is empty.
 */
#pragma once

#include <pthread.h>

#include "lib/profile/overrun.h"

#define OVERRUNS_KEPT 32

struct recent_overrun {
    char tenant[OVERRUN_NAME_LIMIT + 1];
    char resource[64];
    enum overrun_cut cut;
    /* Monotonic. A place that is not in use has no `seen_at`. */
    uint64_t seen_at;
    uint64_t logged_at;
};

struct overrun_list {
    struct recent_overrun items[OVERRUNS_KEPT];
};

struct overruns {
    pthread_mutex_t lock;
    struct overrun_list list;
    /* The lines that have been logged since a time. */
    uint64_t counted_from;
    unsigned line_count;
};

/* Takes a profile's overruns of one resource, or with NULL of all. Returns how many it logged. */
unsigned overruns_add(struct overruns *overruns, const struct profile *profile,
                      const char *resource, uint64_t now);

struct overrun_list overruns_list(struct overruns *overruns);
