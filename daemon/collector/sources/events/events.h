/* The events that the user asked for, on one CPU. Main thread only. */
#pragma once

#include "daemon/collector/kernel/request.h"
#include "daemon/collector/kernel/sampler.h"

/* A zeroed one has none. */
struct cpu_events {
    size_t count;
    int descriptors[EVENT_LIMIT];
    /* To the BPF program, or -1 for an event that is only counted. */
    int links[EVENT_LIMIT];
};

/*
 * Opens them disabled. The kernel's word that it has throttled one goes to the ring of `records`.
 * On failure, `count` is the index of the event that failed.
 */
int cpu_events_open(struct cpu_events *events, const struct request *request,
                    const struct sampler_descriptors *sampler, uint32_t cpu, int records);
void cpu_events_close(struct cpu_events *events);

void cpu_events_enable(const struct cpu_events *events, bool is_enabled);
