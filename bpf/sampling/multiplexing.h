/*
 * Scales the samples of a multiplexed perf counter, so that they also represent the time when the
 * counter was not running. Its share of the time changes as other programs open and close events,
 * so only the share since the last sample is used.
 *
 * This is plain arithmetic, so the unit tests compile it too.
 */
#pragma once

#include <stdint.h>

#define RATIO_BITS 10

/* As perf gives them: sums since the event was opened. */
struct counter_times {
    uint64_t enabled;
    uint64_t running;
};

/* Returns what a sample of `period` occurrences stands for, and makes `now` the last reading. */
static inline __attribute__((always_inline)) uint64_t
scale_period(struct counter_times *last, struct counter_times now, uint64_t period)
{
    /* The event is a new one if its CPU has been offline. */
    if (now.enabled < last->enabled || now.running < last->running)
        *last = (struct counter_times){0};

    uint64_t enabled = now.enabled - last->enabled;
    uint64_t running = now.running - last->running;
    if (running == 0)
        return period;

    *last = now;
    if (running >= enabled)
        return period;

    uint64_t fraction = ((enabled % running << RATIO_BITS) + running / 2) / running;
    return period * (enabled / running) +
           ((period * fraction + (1 << RATIO_BITS) / 2) >> RATIO_BITS);
}
