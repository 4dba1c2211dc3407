/* Burns a known amount of CPU time. The functions keep their own frames under optimization. */
#pragma once

#include <stdlib.h>
#include <time.h>

#define STEP_LIMIT 0.008

#ifdef __clang__
#define FRAME __attribute__((noinline, used))
#else
#define FRAME __attribute__((noipa, used))
#endif

static inline __attribute__((always_inline)) double thread_seconds(void)
{
    struct timespec time;

    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

/*
 * Spends the time in the function that this is inlined into. A host may stop a virtual CPU for a
 * while, and the guest then charges that to the thread, so no step counts for more than STEP_LIMIT.
 */
static inline __attribute__((always_inline)) void burn(double seconds)
{
    for (double last = thread_seconds(); seconds > 0;) {
        for (int i = 0; i < 200000; i++)
            __asm__ volatile("");

        double step = thread_seconds() - last;
        last += step;
        seconds -= step < STEP_LIMIT ? step : STEP_LIMIT;
    }
}

static inline double number_argument(int count, char **arguments, int index, double otherwise)
{
    return index < count ? strtod(arguments[index], NULL) : otherwise;
}
