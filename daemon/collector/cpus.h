/*
 * The perf events on each online CPU: a timer that runs the BPF program, and a ring of the forks,
 * execs, mappings and exits that happen there. Main thread only.
 */
#pragma once

#include "daemon/collector/perf_ring.h"
#include "lib/base/units.h"

struct cpu {
    /* Descriptors, or -1. A CPU that is not to be sampled has no timer. */
    int records;
    int timer;
    struct perf_ring ring;
    /* How long `records` had been running when last checked. */
    uint64_t time_running;
};

struct cpus {
    /* By CPU number. */
    VECTOR(struct cpu) all;
    const struct number_list *selected;
    int program;
    uint64_t period;
    bool is_sampling;
    /* An epoll descriptor that is readable when a ring is filling. */
    int wakeup;
    uint64_t next_liveness_check;
};

/* Starts the records but not the timers. An empty selection is every CPU. Logs any failure. */
int cpus_init(struct cpus *cpus, const struct number_list *selected, int program, uint64_t period);
void cpus_deinit(struct cpus *cpus);

void cpus_set_sampling(struct cpus *cpus, bool is_sampling);
void cpus_set_period(struct cpus *cpus, uint64_t period);

/* Follows CPUs going offline and coming back. Returns true if records may have been missed. */
bool cpus_refresh(struct cpus *cpus, uint64_t now);

uint32_t cpus_count_sampled(const struct cpus *cpus);
