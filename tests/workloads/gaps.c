/*
 * gaps SECONDS RATE: spins on the clock, 32 frames deep from the entry point to the vDSO. It prints
 * the share of its time that went in gaps of the length of an interrupt, and the number and the
 * mean length in microseconds of those that came at that rate.
 */
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#include "spin.h"

#define SHORTEST_GAP 1500
#define LONGEST_GAP 200000
#define GAP_LIMIT 65536

/* How far from a period apart two interrupts of one timer may begin. */
#define JITTER 12000

static struct gap {
    int64_t begin;
    int64_t length;
} gaps[GAP_LIMIT];
static int gap_count;

static inline __attribute__((always_inline)) int64_t now(void)
{
    struct timespec time;

    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000 + time.tv_nsec;
}

FRAME static double watch(double seconds)
{
    int64_t taken = 0;
    int64_t watched = 0;

    gap_count = 0;
    for (int64_t last = now(); (double)watched < seconds * 1e9;) {
        struct gap gap = {last, now() - last};

        last += gap.length;
        watched += gap.length <= LONGEST_GAP ? gap.length : 0;
        if (gap.length >= SHORTEST_GAP && gap.length <= LONGEST_GAP) {
            taken += gap.length;
            if (gap_count < GAP_LIMIT)
                gaps[gap_count++] = gap;
        }
    }
    return (double)taken / (double)watched;
}

FRAME static double innermost(double seconds)
{
    volatile char nothing = 0;

    /* The first part is for a profiler to learn the program. */
    watch(seconds);
    return watch(seconds) + nothing;
}

/* Each is code of its own, with a frame of a usual size. */
#define CALLER(name, callee) \
    FRAME static double name(double seconds) \
    { \
        volatile char locals[96] = {0}; \
        return callee(seconds) + locals[0]; \
    }

#define TWO(name, callee) CALLER(name##_1, callee) CALLER(name, name##_1)
#define SIX(name, callee) TWO(name##_4, callee) TWO(name##_2, name##_4) TWO(name, name##_2)
#define TWELVE(name, callee) SIX(name##_6, callee) SIX(name, name##_6)

TWELVE(inner, innermost)
TWELVE(outer, inner)

static bool has_gap_near(int64_t time)
{
    for (int i = 0; i < gap_count; i++) {
        if (llabs(gaps[i].begin - time) <= JITTER)
            return true;
    }
    return false;
}

int main(int count, char **arguments)
{
    int64_t period = (int64_t)(1e9 / number_argument(count, arguments, 2, 997));
    double taken = outer(number_argument(count, arguments, 1, 1));
    int64_t periodic_time = 0;
    int periodic_count = 0;

    for (const struct gap *gap = gaps; gap < gaps + gap_count; gap++) {
        if (has_gap_near(gap->begin - period) && has_gap_near(gap->begin + period)) {
            periodic_time += gap->length;
            periodic_count++;
        }
    }
    printf("taken %.9f\nperiodic_count %d\nperiodic_length %.3f\n", taken, periodic_count,
           periodic_count ? (double)periodic_time / periodic_count / 1e3 : 0);
    return 0;
}
