/*
 * BPF needs a timer to see when Ruby's threads begin to wait for the global lock. Where CPU time is
 * not sampled, these timers stand in. They take no samples, and stay stopped until a process needs
 * them. Main thread only.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "lib/base/vector.h"

/* A zeroed one has no timers. */
struct ticks {
    /* Descriptors by CPU number, or -1. */
    VECTOR(int) timers;
    /* 0 while there is no sampling. */
    uint64_t period;
    bool is_needed;
};

/* `program` is the descriptor of the BPF program that each tick runs. */
int ticks_open_cpu(struct ticks *ticks, int program, uint32_t cpu);
void ticks_close_cpu(struct ticks *ticks, uint32_t cpu);

void ticks_set_period(struct ticks *ticks, uint64_t period);
void ticks_require(struct ticks *ticks);
