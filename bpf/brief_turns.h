/*
 * Corrects the CPU time of threads that run only briefly. A turn is one run of a thread on a CPU.
 * The sampling timer misses much of a thread's first microseconds after a wake-up. For a thread
 * that never runs for longer, that is most of its CPU time.
 *
 * So the context switch hook measures the start of each turn that follows a sleep, and the timer
 * counts the samples that it takes there. While there are too few samples for chance to explain,
 * the missing time is made up with samples of where the thread resumed. With no switch hook, the
 * timer compares its samples with the kernel's total of the thread's CPU time.
 *
 * This is plain arithmetic, so the unit tests compile it too.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* A sample's own interrupt can push it past this, where it would seem to be missing. So this is
 * many times as long as an interrupt. */
#define TURN_START_LENGTH 200000

/* How many standard errors of shortfall are attributed to chance, squared. */
#define CHANCE_LIMIT 6

/* Past this many periods the sums are halved, so that they follow what the thread does now. */
#define REMEMBERED_PERIODS 1024

/* One for each thread. */
struct turn_starts {
    /* When it was switched in after a sleep, or 0 if that is not how its turn began. */
    uint64_t resumed_at;
    uint64_t measured;
    uint64_t sampled;
    uint64_t made_up;
    /* What chance explains at one period is a large shortfall at a shorter one. */
    uint64_t period;
};

/* Call at a switch-out. */
static inline __attribute__((always_inline)) void turn_starts_measure(struct turn_starts *starts,
                                                                      uint64_t now)
{
    uint64_t length = now - starts->resumed_at;

    if (starts->resumed_at)
        starts->measured += length < TURN_START_LENGTH ? length : TURN_START_LENGTH;
    starts->resumed_at = 0;
}

/* Call for each timer sample. */
static inline __attribute__((always_inline)) void
turn_starts_count_sample(struct turn_starts *starts, uint64_t now, uint64_t period)
{
    if (now - starts->resumed_at < TURN_START_LENGTH)
        starts->sampled += period;
}

/* The CPU time that is missing and has not been made up, in whole periods. */
static inline __attribute__((always_inline)) uint64_t
turn_starts_find_missing(struct turn_starts *starts, uint64_t period)
{
    if (starts->period != period)
        *starts = (struct turn_starts){starts->resumed_at, .period = period};
    if (starts->measured > REMEMBERED_PERIODS * period) {
        starts->measured /= 2;
        starts->sampled /= 2;
        starts->made_up /= 2;
    }
    if (starts->measured < starts->sampled + starts->made_up + period)
        return 0;

    /* In about microseconds, so that the products cannot overflow. */
    uint64_t shortfall = (starts->measured - starts->sampled) >> 10;
    if (shortfall * shortfall <= CHANCE_LIMIT * (starts->measured >> 10) * (period >> 10))
        return 0;

    return (starts->measured - starts->sampled - starts->made_up) / period * period;
}

/* Call at a switch-in after a sleep. Returns the CPU time that is to be made up: a period, or 0. */
static inline __attribute__((always_inline)) uint64_t
turn_starts_resume(struct turn_starts *starts, uint64_t now, uint64_t period)
{
    starts->resumed_at = now;
    if (!turn_starts_find_missing(starts, period))
        return 0;

    starts->made_up += period;
    return period;
}

/* One for each thread where there is no switch hook. The kernel's sums are as of its last sample.
 */
struct timed_turns {
    uint64_t run_time;
    uint64_t sleeps;
    struct turn_starts starts;
};

/* Call for each timer sample but the first. Returns the CPU time that is to be made up. */
static inline __attribute__((always_inline)) uint64_t
timed_turns_count_sample(struct timed_turns *turns, uint64_t run_time, uint64_t sleeps,
                         uint64_t period)
{
    uint64_t used = run_time - turns->run_time;
    bool were_brief = used < (sleeps - turns->sleeps) * TURN_START_LENGTH;

    /* Long turns count too, since the kernel may add their time only after their samples. */
    turns->starts.measured += used;
    turns->starts.sampled += period;
    turns->run_time = run_time;
    turns->sleeps = sleeps;

    uint64_t missing = turn_starts_find_missing(&turns->starts, period);
    if (!were_brief)
        return 0;

    turns->starts.made_up += missing;
    return missing;
}
