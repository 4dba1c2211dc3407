/*
 * The collector's client for the inspectors that finish unwinding stacks. It never blocks. If an
 * inspector dies or hangs, its jobs are submitted again. Main thread only.
 */
#pragma once

#include "daemon/collector/process/lookups/lookups.h"
#include "daemon/collector/stacks/inspectors.h"
#include "daemon/collector/stacks/runtimes/attachments.h"
#include "daemon/collector/stacks/runtimes/functions.h"
#include "daemon/collector/stacks/stacks.h"
#include "daemon/collector/stacks/unwinding/rule_pool.h"

struct unwinder {
    struct inspectors *inspectors;
    struct lookups *lookups;
    struct rule_pool *pool;
    struct attachments *attachments;
    struct functions *functions;

    struct inspector_client client;
    uint64_t last_id;
};

void unwinder_init(struct unwinder *unwinder, struct inspectors *inspectors,
                   struct lookups *lookups, struct rule_pool *pool, struct attachments *attachments,
                   struct functions *functions);

/*
 * Has the process's open files recognised, and the walk taken further if it can resume. Sets the
 * stacks' `job`, unless the inspector has enough to do.
 */
void unwinder_submit(struct unwinder *unwinder, struct stacks *stacks);

/* The same, to have the code described of those stepped frames that have no name yet. */
void unwinder_submit_code(struct unwinder *unwinder, struct stacks *stacks);

/* The sample is about to be freed. */
void unwinder_cancel(struct unwinder *unwinder, const struct stacks *stacks);

/* Whether the file has recently crashed or hung too many inspectors. */
bool unwinder_shuns(const struct unwinder *unwinder, const struct file *file);

/* Replaces an inspector that has gone or hangs. Call it at each turn. */
void unwinder_watch(struct unwinder *unwinder);
