/*
 * Lets only one thread at a time work on a large profile. Decoding, encoding, merging or cutting
 * one briefly takes several times its size in memory. So the threads that share a history take
 * turns at such work, in the order in which they asked.
 *
 * A thread must not wait for the disk or the network during its turn. The thread that receives
 * samples never takes a turn.
 */
#pragma once

#include <pthread.h>
#include <stdbool.h>

#include "lib/base/memory.h"

/* Work on a profile or an inflated file of fewer bytes needs no turn. */
#define TURN_LEAST_BYTES (1U << 20)

struct turns {
    pthread_mutex_t lock;
    pthread_cond_t has_moved;
    unsigned given;
    unsigned ended;
};

#define TURNS_INITIALIZER \
    { \
        PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER \
    }

/* It belongs to one thread, which may hold only one at a time. */
struct turn {
    struct turns *turns;
    bool is_held;
};

#define AUTO_TURN CLEANUP(turn_end)

/* Waits for the turn, unless it is held already or `bytes` is small. */
void turn_take(struct turn *turn, size_t bytes);

/* Does nothing if it is not held. */
void turn_end(struct turn *turn);
