/*
 * Keeps the latest resident size of every target process, with its labels. The table of processes
 * cannot supply those, because it knows only processes that have run lately.
 *
 * One worker's job reads all the sizes. Reading a process's program and arguments can hang, so each
 * new process has a job of its own for that. Main thread only.
 */
#pragma once

#include "daemon/collector/pipeline/source.h"
#include "lib/base/shares/holdings.h"

struct census {
    const struct source_parts *parts;
    /* A struct counted_process by pid. */
    struct map processes;
    /* Their pids in the order that /proc lists them, which compresses better than the map's. */
    struct number_list pids;
    /* The bytes of their labels, by user. */
    struct holdings label_sizes;

    /* Pids that wait for a job to name them, and the jobs under way, by tenant. */
    struct number_list unnamed;
    struct holdings naming;
    bool may_start_naming;
    /* How many of the latest scan's new processes have no name yet. */
    size_t awaited_count;

    bool is_scanning;
    /* When the latest finished scan began and ended, and the CPU time that it took. */
    uint64_t began_at;
    uint64_t ended_at;
    uint64_t cost;
};

/* Begins a scan, unless one is under way. */
void census_scan(struct census *census);

/* Starts the jobs that there is now room for. Call it in every turn. */
void census_advance(struct census *census);

/* Adds one total for each process. */
void census_add_totals(const struct census *census, struct slice *slice);
