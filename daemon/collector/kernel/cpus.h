/*
 * The perf events on each online CPU: a timer and others that run BPF, and a ring of the forks,
 * execs, mappings and exits that happen there. Main thread only.
 */
#pragma once

#include "daemon/collector/kernel/perf_ring.h"
#include "daemon/collector/sources/events/events.h"
#include "daemon/collector/sources/waits/doorbell.h"
#include "lib/base/units.h"

struct cpu {
    /* Descriptors, or -1. A CPU that is not to be sampled has no timer. */
    int records;
    int timer;
    struct perf_ring ring;
    struct cpu_events events;
    struct doorbell doorbell;
    /* How long `records` had been running when last checked. */
    uint64_t time_running;
};

struct cpus {
    /* By CPU number. */
    VECTOR(struct cpu) all;
    const struct request *request;
    struct sampler_descriptors sampler;
    uint64_t period;
    bool is_sampling;
    /* An epoll descriptor that is readable when a ring is filling. */
    int wakeup;
    uint64_t next_liveness_check;
};

/* Starts the records but not the timers.  Logs any failure. */
int cpus_init(struct cpus *cpus, const struct request *request, struct sampler_descriptors sampler);
void cpus_deinit(struct cpus *cpus);

void cpus_set_sampling(struct cpus *cpus, bool is_sampling);
void cpus_set_period(struct cpus *cpus, uint64_t period);

/* Follows CPUs going offline and coming back. Returns true if records may have been missed. */
bool cpus_refresh(struct cpus *cpus, uint64_t now);

bool cpus_is_sampled(const struct cpus *cpus, uint32_t number);
uint32_t cpus_count_sampled(const struct cpus *cpus);
