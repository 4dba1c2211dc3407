/*
 * Measures the process table, and chooses what it gives up when it is too large. The tenant that
 * holds the most goes first, and its largest processes first. A process counts for more if it has
 * never been sampled, and if it is idle, since /proc can tell its mappings again. Main thread only.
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
