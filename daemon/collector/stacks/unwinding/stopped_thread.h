/*
 * Reads the user stacks of a blocked thread, which cannot be captured in BPF because no BPF program
 * runs in that thread. Reading another process's memory can hang, so a worker does it. As in
 * lookups.h, each `need` function returns whether the sample can continue. Main thread only.
 */
#pragma once

#include "daemon/collector/process/workers.h"
#include "daemon/collector/stacks/runtimes/functions.h"
#include "daemon/collector/stacks/stacks.h"

/* Gives them the bytes of the native stack, for an inspector to walk. */
bool stopped_thread_need_stack(struct workers *workers, struct stacks *stacks);

/* Gives them their chains. Call it once the process's runtimes have been sought. */
bool stopped_thread_need_runtime(struct workers *workers, struct functions *functions,
                                 struct stacks *stacks);

/* The stacks have stopped waiting. */
void stopped_thread_cancel(struct stacks *stacks);
