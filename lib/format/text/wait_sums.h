/* Adds up one stream's waits into the groups and rows of the table of waits. */
#pragma once

#include "lib/format/text/wait_places.h"
#include "lib/profile/waits/pools.h"

/* A service, which is a string of the profile, and one of its pools. Either may be 0. */
struct wait_threads {
    uint32_t service;
    uint32_t pool;
};

enum wait_blame {
    BLAME_NONE,
    BLAME_BY,
    BLAME_WOKEN_BY,
    BLAME_HELD_BY,
};

/* The waits with one cause and one culprit. Where there are no causes, those of one pool. */
struct wait_group {
    uint32_t cause;
    struct wait_threads threads;
    enum wait_blame blame;
    /* Empty in the group of a cause's lesser culprits. */
    struct wait_place culprit;
    uint32_t padding;
    /* The key ends here. */
    uint64_t value;
    uint64_t cause_value;
};

struct wait_row {
    uint32_t group;
    struct wait_threads threads;
    struct wait_place place;
    /* The key ends here. */
    uint64_t value;
};

/* A pool that waited for work, or for tasks, which have no thread, the function that they were in.
 */
struct wait_idler {
    struct wait_threads threads;
    struct wait_place place;
    uint32_t padding;
    /* The key ends here. */
    uint64_t value;
};

struct wait_sums {
    const struct profile *profile;
    struct thread_pools pools;
    /* In the order of the table. Rows are by group. Each list starts at index 1. */
    TABLE(struct wait_group) groups;
    TABLE(struct wait_row) rows;
    TABLE(struct wait_idler) idlers;
    uint64_t idle_value;
    /* An idle thread runs tasks, whose waits this profile does not have. */
    bool has_tasks;
    /* The only service, or 0 if there are several. */
    uint32_t service;
};

#define AUTO_WAIT_SUMS CLEANUP(wait_sums_deinit)

/* It borrows the profile. */
void wait_sums_init(struct wait_sums *sums, const struct profile *profile, uint32_t stream);
void wait_sums_deinit(struct wait_sums *sums);
