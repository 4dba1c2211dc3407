/* Puts the CPUs' perf records in order of time, and tells the process table. Main thread only. */
#pragma once

#include "daemon/collector/kernel/code.h"
#include "daemon/collector/kernel/cpus.h"
#include "daemon/collector/kernel/moves.h"
#include "daemon/collector/process/processes.h"
#include "lib/profile/loss.h"

/* A zeroed one is ready once `kernel` and `moves` are. */
struct sideband {
    /* Records that were too new to be sure of their order. */
    struct buffer held;
    uint64_t drained_until;
    /* When a process last mapped code, and when one last exited. */
    uint64_t mapped_at;
    uint64_t exited_at;
    struct kernel_code kernel;
    struct moves moves;
};

/* Applies everything that happened before the call. Counts what went wrong in `incidents`. */
void sideband_drain(struct sideband *sideband, struct cpus *cpus, struct processes *processes,
                    uint64_t incidents[LOSS_COUNT]);
