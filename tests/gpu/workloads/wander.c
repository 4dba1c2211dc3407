/* A case that launches by thousands of random paths. Each kernel's name spells the path that it
 * took. */
#include <alloca.h>
#include <stdio.h>

#include "tests/gpu/workloads/cases.h"

#define DEPTH_LIMIT 7
#define NAME_COUNT (1U << 2 * DEPTH_LIMIT)

static uint64_t seed = 1;

static unsigned next_random(unsigned limit)
{
    seed = seed * 6364136223846793005ULL + 1442695040888963407ULL;
    return (unsigned)(seed >> 33) % limit;
}

static void go_on(unsigned code, unsigned left);

/* With frames of any size, different paths come to have the same stack pointers. */
#define DIGIT(digit, size) \
    static __attribute__((noinline)) void digit_##digit(unsigned code, unsigned left) \
    { \
        volatile char *room = alloca(size); \
        room[0] = 0; \
        go_on(code * 4 + (digit), left); \
        room[0]++; \
    }

DIGIT(1, 8)
DIGIT(2, 40)
DIGIT(3, 8 + next_random(8) * 16)

static void go_on(unsigned code, unsigned left)
{
    static void (*const digits[])(unsigned, unsigned) = {digit_1, digit_2, digit_3};
    static char names[NAME_COUNT][8];

    if (left > 0) {
        digits[next_random(3)](code, left - 1);
        return;
    }

    if (!names[code][0])
        snprintf(names[code], sizeof(names[code]), "%u", code % NAME_COUNT);
    cuLaunchKernel(names[code], 1, 0);
}

CASE(wander)
{
    for (int i = 0; i < 100000; i++)
        go_on(0, 1 + next_random(DEPTH_LIMIT));
}
