/* Gives one name, such as "pool-1-thread-*", to threads whose names differ only in their numbers.
 */
#pragma once

#include "lib/profile/profile.h"

struct thread_pools {
    struct string_table names;
    /* By the profile's string, if it is a value of `thread`: its pool's index in `names`. */
    uint32_t *by_thread;
};

#define AUTO_THREAD_POOLS CLEANUP(thread_pools_deinit)

/* A thread that is like no other is a pool of its own, with its own name. */
void thread_pools_init(struct thread_pools *pools, const struct profile *profile);
void thread_pools_deinit(struct thread_pools *pools);
