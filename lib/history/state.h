/* The internal state of a history, which the files in this directory share. */
#pragma once

#include <pthread.h>

#include "lib/history/directory.h"
#include "lib/history/levels.h"
#include "lib/history/status.h"
#include "lib/history/turn.h"

struct history {
    _Atomic uint64_t retention;
    _Atomic uint64_t size_limit;
    struct directory directory;

    struct turns turns;
    /* Held while files are written or removed. It is taken before `lock`, which never waits. */
    pthread_mutex_t disk_lock;
    pthread_mutex_t lock;
    struct catalog catalog;
    struct catalog damaged;
    uint64_t last_window;
    struct history_status counters;
    /* A profile that holds only overruns, or NULL. */
    struct profile *overruns;

    /* By level, the last window that it has dealt with. Only history_tidy uses these. */
    uint64_t rolled_until[ARRAY_SIZE(history_levels)];
};
