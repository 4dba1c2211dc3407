/*
 * Makes a thread's captured stacks ready to record: it has the process read, its files opened and
 * the unwinding finished. It also gives BPF the mappings and unwind rules that were missing, so
 * that BPF can unwind the next such stack by itself. It never blocks. Main thread only.
 */
#pragma once

#include "daemon/collector/stacks/runtimes/attachments.h"
#include "daemon/collector/stacks/runtimes/functions.h"
#include "daemon/collector/stacks/unwinding/unwinder.h"

struct finisher {
    struct processes *processes;
    struct lookups *lookups;
    struct workers *workers;
    struct rule_pool *pool;
    struct unwinder *unwinder;
    struct attachments *attachments;
    struct functions *functions;
    struct incidents *incidents;
};

/* Returns whether they are finished. If not, call it again when a worker or inspector has answered.
 */
bool finisher_advance(struct finisher *finisher, struct stacks *stacks);

/* The same for the labels of their process. */
bool finisher_need_labels(struct finisher *finisher, struct stacks *stacks);

/* The same for the survey of their process's runtime. It is for stacks that have no frames. */
bool finisher_need_survey(struct finisher *finisher, struct stacks *stacks);

/*
 * Call it for all stacks that wait before advancing any. One reading of names lets many stacks go,
 * so it must not queue behind older ones that each need a walk.
 */
void finisher_hurry_names(struct finisher *finisher, struct stacks *stacks);

/* Why they are still not finished. Only LOSS_UNWINDER_BUSY is a reason to take fewer samples. */
enum loss_reason finisher_explain_delay(const struct finisher *finisher,
                                        const struct stacks *stacks);

/* Stops waiting, so that the stacks are recorded with the frames that they have. */
void finisher_give_up(struct finisher *finisher, struct stacks *stacks, enum loss_reason reason);

/* Call it once, after either of those. */
void finisher_conclude(struct finisher *finisher, struct stacks *stacks);
