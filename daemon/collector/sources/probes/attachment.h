/*
 * Manages the user's probes: prepares them from their definitions, attaches them, and removes them.
 * Main thread only.
 */
#pragma once

#include "daemon/collector/sources/probes/links.h"
#include "daemon/collector/sources/probes/programs.h"
#include "daemon/collector/stacks/inspectors.h"

/* A zeroed one has none. */
struct probes {
    struct probe_plan plan;
    struct probe_programs programs;
    struct probe_links links;
    struct tracefs tracefs;

    /* A bit for each probe, for each end. */
    uint64_t has_fired[2];
    uint64_t reported_misses;
    uint64_t next_count;
};

/* These two show any failure, which is PROBE_MISTAKEN if a definition is to blame. */

/* Call before the BPF programs are loaded. */
int probes_prepare(struct probes *probes, const struct request *request);

/* Call once they have been, and the targets are known. */
int probes_attach(struct probes *probes, struct inspectors *inspectors, int targets_map);

bool probes_take_kernel_stacks(const struct probes *probes);

/* How many probe hits the kernel has skipped. Unless `is_ending`, it checks only occasionally. */
uint64_t probes_take_misses(struct probes *probes, bool is_ending);

/* Tells the user of any that never fired. */
void probes_report(const struct probes *probes);

void probes_deinit(struct probes *probes);
