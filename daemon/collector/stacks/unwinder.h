/*
 * The collector's side of the inspector that finishes walks. It never blocks. An inspector that
 * dies or hangs is replaced, its jobs are handed to the next, and the file it was reading gets a
 * strike. Main thread only.
 */
#pragma once

#include "daemon/collector/kernel/incidents.h"
#include "daemon/collector/process/lookups.h"
#include "daemon/collector/stacks/inspectors.h"
#include "daemon/collector/stacks/rule_pool.h"
#include "daemon/collector/stacks/stacks.h"
#include "lib/ipc/channel.h"

struct unwind_ticket {
    uint64_t id;
    /* NULL once the sample has stopped waiting. */
    struct stacks *stacks;
};

struct unwinder {
    struct inspectors *inspectors;
    struct lookups *lookups;
    struct rule_pool *pool;
    struct incidents *incidents;

    /* -1 while there is no inspector. */
    int socket;
    uint64_t started_at;
    uint64_t last_progress;
    uint32_t file_being_read;
    uint64_t last_id;
    /* Oldest first, which is the order of the answers. */
    VECTOR(struct unwind_ticket) tickets;
    struct message message;
};

int unwinder_init(struct unwinder *unwinder, struct inspectors *inspectors, struct lookups *lookups,
                  struct rule_pool *pool, struct incidents *incidents);

/*
 * Has the process's open files recognised, and the walk taken further if it can resume. Sets the
 * stacks' `job`, unless the inspector has enough to do.
 */
void unwinder_submit(struct unwinder *unwinder, struct stacks *stacks);

/* The sample is about to be freed. */
void unwinder_cancel(struct unwinder *unwinder, const struct stacks *stacks);

/* Takes answers, clearing their samples' `job`. Returns whether a job or the inspector has ended.
 */
bool unwinder_receive(struct unwinder *unwinder);

/* Replaces the inspector if it has gone or hangs. */
void unwinder_watch(struct unwinder *unwinder, uint64_t now);
