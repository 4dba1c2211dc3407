/*
 * Copies more of a process's memory when the inspector needs it to finish a walk: generated code,
 * or another stack of a blocked thread. Reading it can hang, so a worker does. As in lookups.h,
 * each call says whether the sample can go on. Main thread only.
 */
#pragma once

#include "daemon/collector/process/workers.h"
#include "daemon/collector/stacks/stacks.h"

/* Gives the sample the code at which its walk stands. */
bool extra_copies_need_code(struct workers *workers, struct stacks *stacks);

/* If the walk ended for want of more stack, and that can still be read, has it resume. */
bool extra_copies_need_stack(struct workers *workers, struct stacks *stacks);

/* The sample has stopped waiting. */
void extra_copies_cancel(struct stacks *stacks);
