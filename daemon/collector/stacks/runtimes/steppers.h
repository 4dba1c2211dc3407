/*
 * Keeps track of the processes whose runtime has a stepper (lib/runtime/stepper.h). It passes what
 * the unwinder has surveyed to BPF, and marks the stacks that lack the runtime's frames. Main
 * thread only.
 */
#pragma once

#include "daemon/collector/stacks/runtimes/attachments.h"
#include "daemon/collector/stacks/runtimes/functions.h"
#include "daemon/collector/stacks/stacks.h"
#include "lib/ipc/inspector_messages.h"

/* Call for any mapping, as for attachments_notice. A process keeps the first stepper that it meets.
 */
void steppers_meet(struct attachments *attachments, struct process *process,
                   const struct mapping *mapping, const struct file *file);

/* The process's stepper, unless it has none or its version is not supported. */
static inline struct process_stepper *steppers_find(const struct process *process)
{
    return process->stepper && process->stepper->survey != SURVEY_UNSUPPORTED ? process->stepper
                                                                              : NULL;
}

/* What the unwinder needs to know. Their process must have a stepper. */
struct stepper_job steppers_describe(const struct stacks *stacks);

/* Fails if the survey makes no sense. */
int steppers_take_survey(struct attachments *attachments, struct process *process,
                         struct cursor bytes);

/*
 * The unwinder has just found the last `count` stepped frames, in memory that may have changed
 * since the sample. This takes the names from those that may not be the sample's.
 */
void steppers_withdraw_doubtful(const struct functions *functions, struct stacks *stacks,
                                size_t count, uint64_t replaced_until);

/* Checks finished stacks. If they should have the runtime's frames but do not, it marks them. */
void steppers_check(struct incidents *incidents, struct stacks *stacks);
