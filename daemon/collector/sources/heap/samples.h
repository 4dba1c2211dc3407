/* Turns the heap clients' entries into samples, and those into totals. Main thread only. */
#pragma once

#include "daemon/collector/sources/heap/client.h"

/* Has a process's labels and first files read now, since it may be gone by its first reading. */
void heap_samples_prepare(const struct source_parts *parts, const struct task_identity *task,
                          struct process *process);

/* Submits up to this many of the client's entries, and removes them. */
void heap_samples_submit(const struct source_parts *parts, struct heap_client *client,
                         size_t count);
