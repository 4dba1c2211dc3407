/*
 * gaps SECONDS: spins on the clock, 32 frames deep from the entry point to the vDSO. It prints the
 * share of its time that went in gaps of the length of an interrupt.
 */
#include <stdint.h>
#include <stdio.h>

#include "spin.h"

#define SHORTEST_GAP 1500
#define LONGEST_GAP 200000

static inline __attribute__((always_inline)) uint64_t now(void)
{
    struct timespec time;

    clock_gettime(CLOCK_MONOTONIC, &time);
    return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

FRAME static double watch(double seconds)
{
    uint64_t taken = 0;
    uint64_t watched = 0;

    for (uint64_t last = now(); (double)watched < seconds * 1e9;) {
        uint64_t gap = now() - last;

        last += gap;
        watched += gap <= LONGEST_GAP ? gap : 0;
        taken += gap >= SHORTEST_GAP && gap <= LONGEST_GAP ? gap : 0;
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

#define FOUR_CALLERS(name, callee) \
    CALLER(name##_3, callee) \
    CALLER(name##_2, name##_3) CALLER(name##_1, name##_2) CALLER(name, name##_1)

#define TWELVE_CALLERS(name, callee) \
    FOUR_CALLERS(name##_8, callee) FOUR_CALLERS(name##_4, name##_8) FOUR_CALLERS(name, name##_4)

TWELVE_CALLERS(inner, innermost)
TWELVE_CALLERS(outer, inner)

int main(int count, char **arguments)
{
    printf("taken %.9f\n", outer(number_argument(count, arguments, 1, 1)));
    return 0;
}
