/*
 * Copies more of a process's memory when the inspector needs it to finish unwinding: generated
 * code, or another stack of a blocked thread. The read can hang, so a worker does it. As in
 * lookups.h, each `need` function returns whether the sample can continue. Main thread only.
 */
#pragma once

#include "daemon/collector/process/workers.h"
#include "daemon/collector/stacks/stacks.h"

/* Gives the sample a copy of the code at which its walk stopped. */
bool extra_copies_need_code(struct workers *workers, struct stacks *stacks);

/* If the walk ended for want of more stack, and that can still be read, has it resume. */
bool extra_copies_need_stack(struct workers *workers, struct stacks *stacks);

/* The sample has stopped waiting. */
void extra_copies_cancel(struct stacks *stacks);
