/*
 * Sorts the sideband records of all CPUs by time, and applies them to the process table. These are
 * perf's records of forks, execs, mappings and exits. Main thread only.
 */
#pragma once

#include "daemon/collector/kernel/code.h"
#include "daemon/collector/kernel/cpus.h"
#include "daemon/collector/kernel/incidents.h"
#include "daemon/collector/kernel/moves.h"
#include "daemon/collector/process/processes.h"

struct sideband {
    struct cpus *cpus;
    struct moves *moves;
    struct kernel_code *kernel;
    struct processes *processes;
    struct incidents *incidents;

    /* Records that were too new to be sure of their order. The next drain applies them all. */
    struct buffer held;
    /* When a process last mapped code, and when one last exited. */
    uint64_t mapped_at;
    uint64_t exited_at;
};

void sideband_init(struct sideband *sideband, struct cpus *cpus, struct moves *moves,
                   struct kernel_code *kernel, struct processes *processes,
                   struct incidents *incidents);

/* Applies everything that happened before the call. */
void sideband_drain(struct sideband *sideband);
