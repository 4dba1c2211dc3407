/*
 * Tracks the online CPUs. Each has a perf ring that reports the forks, execs, mappings and exits on
 * that CPU. Main thread only.
 */
#pragma once

#include "daemon/collector/kernel/perf_ring.h"
#include "daemon/collector/kernel/request.h"

struct cpu {
    uint32_t number;
    /* The perf event that has the ring, or -1 while the CPU is offline. */
    int records;
    struct perf_ring ring;
    /* The user has not left it out. */
    bool is_selected;
    /* How long `records` had been running when last checked. */
    uint64_t time_running;
};

/* Opens and closes the sources' events as CPUs come and go. */
struct cpu_observer {
    /* After a failure, `close` is called too. One that has been logged is -ECANCELED. */
    int (*open)(void *context, const struct cpu *cpu);
    void (*close)(void *context, const struct cpu *cpu);
    void *context;
};

struct cpus {
    /* By CPU number. */
    VECTOR(struct cpu) all;
    const struct request *request;
    struct cpu_observer observer;
    /* An epoll descriptor that is readable when a ring is filling. */
    int wakeup;
    uint64_t next_liveness_check;
};

/* Starts the records. Logs any failure. */
int cpus_init(struct cpus *cpus, const struct request *request, struct cpu_observer observer);
void cpus_deinit(struct cpus *cpus);

/* Follows CPUs going offline and coming back. Returns true if records may have been missed. */
bool cpus_refresh(struct cpus *cpus, uint64_t now);

uint32_t cpus_count_sampled(const struct cpus *cpus);

static inline bool cpu_is_sampled(const struct cpu *cpu)
{
    return cpu->records >= 0 && cpu->is_selected;
}
