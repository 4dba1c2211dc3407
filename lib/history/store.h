/* The inside of a history, which the files of this folder share. */
#pragma once

#include <pthread.h>

#include "lib/history/directory.h"
#include "lib/history/history.h"
#include "lib/history/levels.h"

struct history {
    _Atomic uint64_t retention;
    _Atomic uint64_t size_limit;
    struct directory directory;

    /* Held while files are written or removed. It is taken before `lock`, which never waits. */
    pthread_mutex_t disk_lock;
    pthread_mutex_t lock;
    struct catalog catalog;
    struct catalog damaged;
    uint64_t last_window;
    struct history_status counters;

    /* By level, the last window that it has dealt with. Only history_tidy uses these. */
    uint64_t rolled_until[ARRAY_SIZE(history_levels)];
};

/* Takes the bytes. They stay in memory if they cannot be written. */
void store_put(struct history *history, const struct entry_key *key, struct buffer bytes);

/*
 * Adds a section of an entry to a profile, or with none, only checks it. Fails with -ESTALE if the
 * entry has gone or has now been set aside, in which case part of it may have been added, and
 * with -ENODATA if it has none of the wanted types.
 */
int store_load(struct history *history, const struct entry_key *key, enum entry_section section,
               const struct pprof_wanted *wanted, struct profile *profile);

/* Needs `disk_lock`. */
void store_remove(struct history *history, struct catalog *catalog, struct entry_key key);
