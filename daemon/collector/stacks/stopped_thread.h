/*
 * Reads the user stacks of a thread that is blocked, which no BPF program is running in. Reading
 * another process's memory can hang, so a worker does it. As in lookups.h, each call says whether
 * the sample can go on. Main thread only.
 */
#pragma once

#include "daemon/collector/process/lookups.h"
#include "daemon/collector/stacks/functions.h"
#include "daemon/collector/stacks/stacks.h"

/* Gives the sample the bytes of its native stack, for an inspector to walk. */
bool stopped_thread_need_stack(struct lookups *lookups, struct stacks *stacks);

/* Gives it its Python frames. Call it once the process's interpreter has been sought. */
bool stopped_thread_need_python(struct lookups *lookups, struct python_codes *codes,
                                struct stacks *stacks);

/* The sample has stopped waiting. */
void stopped_thread_cancel(struct stacks *stacks);
