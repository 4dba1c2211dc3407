/*
 * Decides whether anonymous code is a copy of the file that was mapped at its address. Main thread
 * only.
 */
#pragma once

#include "daemon/collector/process/lookups/lookups.h"

/* As the calls in lookups.h. Code that cannot be compared stays anonymous. */
bool suspected_copies_need(struct lookups *lookups, struct process *process,
                           const struct sample_record *sample, const struct mapping *mapping,
                           uint64_t address);
