/* Burns a known amount of CPU time. The functions keep their own frames under optimization. */
#pragma once

#include <stdlib.h>
#include <time.h>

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

/* Spends the time in the function that this is inlined into. */
static inline __attribute__((always_inline)) void burn(double seconds)
{
    for (double end = thread_seconds() + seconds; thread_seconds() < end;) {
        for (int i = 0; i < 200000; i++)
            __asm__ volatile("");
    }
}

static inline double number_argument(int count, char **arguments, int index, double otherwise)
{
    return index < count ? strtod(arguments[index], NULL) : otherwise;
}
