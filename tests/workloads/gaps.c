/*
 * gaps SECONDS DEPTH: spins on the clock that many calls deep. It prints the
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

FRAME static double descend(int depth, double seconds)
{
    /* Each frame is of a usual size, so that the stack is too. */
    volatile char locals[96] = {0};

    if (depth > 1)
        return descend(depth - 1, seconds) + locals[0];

    /* The first part is for a profiler to learn the program. */
    watch(0.3);
    return watch(seconds);
}

int main(int count, char **arguments)
{
    printf("taken %.9f\n", descend((int)number_argument(count, arguments, 2, 32),
                                   number_argument(count, arguments, 1, 1)));
    return 0;
}
