/*
 * A process's counts over some period: CPU time, context switches, histograms and perf events.
 * Plain data, which BPF updates at context switches.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define EVENT_LIMIT 16

/* Four buckets to each doubling from about 1 µs to 2 s, one for less, and one for more. */
#define HISTOGRAM_FIRST_BIT 10
#define HISTOGRAM_STEP_BITS 2
#define HISTOGRAM_SIZE 86

enum switch_reason {
    SWITCH_PREEMPTED,
    SWITCH_VOLUNTARY,
    SWITCH_IO,
    SWITCH_REASON_COUNT,
};

/* Of durations. */
struct histogram {
    uint64_t sum;
    uint64_t maximum;
    uint64_t buckets[HISTOGRAM_SIZE];
};

/* As perf gives it. Where counters have to take turns, it runs for less than it is enabled. */
struct event_count {
    uint64_t value;
    uint64_t enabled;
    uint64_t running;
};

struct task_counts {
    uint64_t cpu_time;
    uint64_t switches[SWITCH_REASON_COUNT];
    struct histogram time_slices;
    struct histogram latencies;
    struct event_count events[EVENT_LIMIT];
};

static inline __attribute__((always_inline)) uint32_t histogram_bucket(uint64_t duration)
{
    uint64_t scaled = duration >> (HISTOGRAM_FIRST_BIT - HISTOGRAM_STEP_BITS);
    uint64_t doublings = 0;

    if (duration >> HISTOGRAM_FIRST_BIT == 0)
        return 0;

    /* BPF cannot count leading zeros, and this has no branch to mispredict. */
    for (int step = 4; step >= 0; step--) {
        uint64_t rest = scaled >> HISTOGRAM_STEP_BITS >> (1 << step);
        __asm__("" : "+r"(rest));
        uint64_t shift = -rest >> 63 << step;
        scaled >>= shift;
        doublings += shift;
    }

    uint64_t bucket = 1 + (doublings << HISTOGRAM_STEP_BITS) + scaled - (1 << HISTOGRAM_STEP_BITS);
    return bucket < HISTOGRAM_SIZE ? (uint32_t)bucket : HISTOGRAM_SIZE - 1;
}

void task_counts_add(struct task_counts *total, const struct task_counts *part);

/* "preempted", "voluntary" or "io". */
const char *switch_reason_name(enum switch_reason reason);

uint64_t histogram_count(const struct histogram *histogram);

/* For a share from 0 to 1. It is interpolated within its bucket. 0 if there are no durations. */
uint64_t histogram_quantile(const struct histogram *histogram, double share);

/* False for an event that never had its turn on a counter, which is not the same as zero. */
bool event_count_is_known(struct event_count count);

/* What it would have counted had it run all the time. */
uint64_t event_count_scaled(struct event_count count);

/* The same for arithmetic: NAN unless it is known. */
double event_count_estimate(struct event_count count);
