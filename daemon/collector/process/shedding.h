/*
 * Measures the process table, and chooses what to discard (shed) when it is too large. It starts
 * with the tenant that holds the most, and with that tenant's largest processes. A process counts
 * as larger if it has never been sampled, and if it is idle, because its mappings can be read again
 * from /proc. Main thread only.
 */
#pragma once

#include "daemon/collector/process/process.h"

#define PROCESSES_SIZE_LIMIT (48U << 20)

/* About how much the process has grown since the last call, without its mapped files. */
size_t shedding_take_growth(struct process *process);

/*
 * Measures the table. If that is nearly full, empties some processes, and sets `is_to_be_dropped`
 * on those that have little to empty. Returns whether it did; the caller then calls it again.
 * `index_size` counts towards the table, and `measured` gets the size to count further growth from.
 */
bool shedding_shed(struct process_list *all, struct walk_tables *tables, size_t index_size,
                   size_t *measured);
