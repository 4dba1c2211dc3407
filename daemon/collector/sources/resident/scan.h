/*
 * Reads from /proc how much memory processes have resident, and whose they are. It reads only files
 * that no process can make slow, but there may be thousands, so call it on a worker.
 */
#pragma once

#include "bpf/abi.h"
#include "lib/base/input/units.h"
#include "lib/proc/cgroup_labels.h"

struct scanned_size {
    uint32_t pid;
    /* A thread that has the process's memory, or 0 for a kernel thread or a zombie. */
    uint32_t task;
    uint64_t bytes;
};

struct scanned_process {
    struct scanned_size size;
    /* Otherwise it is as it was known, and the rest was not read. */
    bool is_described;
    uint32_t user;
    char comm[COMM_SIZE];
    struct cgroup_labels cgroup;
};

struct scan {
    /* Set by the caller: those that need no description unless their size has changed. */
    VECTOR(struct scanned_size) known;
    VECTOR(struct scanned_process) found;
};

/* Fills `found`. A process that has gone is left out. */
void scan_run(struct scan *scan, const struct number_list *pids);

void scan_deinit(struct scan *scan);
