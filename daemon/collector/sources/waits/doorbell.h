/*
 * The doorbell is the perf event with which BPF interrupts its own CPU. bpf/sched/waits.h explains
 * why. Main thread only.
 */
#pragma once

#include <stdint.h>

/* A zeroed one is closed. */
struct doorbell {
    void *ring;
};

int doorbell_open(struct doorbell *doorbell, int map, uint32_t cpu);
void doorbell_close(struct doorbell *doorbell);
