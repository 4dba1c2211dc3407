/* The perf event by which BPF interrupts its own CPU, as bpf/sched/waits.h describes. Main thread
 * only.
 */
#pragma once

#include <stdint.h>

/* A zeroed one is closed. */
struct doorbell {
    void *ring;
};

int doorbell_open(struct doorbell *doorbell, int map, uint32_t cpu);
void doorbell_close(struct doorbell *doorbell);
