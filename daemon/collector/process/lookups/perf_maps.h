/* Finds the perf map of a process that runs anonymous code. Main thread only. */
#pragma once

#include "daemon/collector/process/lookups/lookups.h"

/* Like the calls in lookups.h. It sets the process's `perf_map`, and looks again every second. */
bool perf_maps_need(struct lookups *lookups, struct process *process,
                    const struct sample_record *sample);
