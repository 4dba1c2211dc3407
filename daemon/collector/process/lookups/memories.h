/*
 * Opens the memory of processes for reading, so that the unwinder can read their runtimes'
 * metadata. The collector itself never reads these descriptors. Main thread only.
 */
#pragma once

#include "daemon/collector/process/lookups/lookups.h"

/* As in lookups.h, for a process that has a stepper. The sample may go on even if opening failed.
 */
bool memories_need(struct lookups *lookups, struct process *process,
                   const struct sample_record *sample);

/* A descriptor that is valid until the next turn, or -1. */
int memories_find(struct lookups *lookups, const struct process *process);

/* Closes those that have not been used for a while. */
void memories_sweep(struct lookups *lookups, uint64_t now);
