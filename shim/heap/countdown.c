#include "shim/heap/countdown.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "lib/base/hash/mix.h"

THREAD_LOCAL size_t countdown_left;
static THREAD_LOCAL uint64_t random_state;

/* 0 until the environment has been read. */
static size_t interval;
static _Atomic uint64_t seeds;

bool countdown_configure(void)
{
    const char *text = getenv(HEAP_INTERVAL_VARIABLE);
    int saved_errno = errno;
    char *end = NULL;
    size_t wanted = text && *text ? strtoul(text, &end, 10) : HEAP_USUAL_INTERVAL;
    bool is_valid =
        !(end && *end) && wanted >= HEAP_SHORTEST_INTERVAL && wanted <= HEAP_LONGEST_INTERVAL;

    interval = interval ?: is_valid ? wanted : HEAP_USUAL_INTERVAL;
    errno = saved_errno;
    return is_valid;
}

static size_t draw_below(size_t limit)
{
    random_state += HASH_MULTIPLIER;

    uint64_t bits = hash_mix(hash_mix(random_state >> 32, random_state), 0);
    return (size_t)((unsigned __int128)bits * limit >> 64);
}

static size_t longest_distance(void)
{
    return interval + interval / 2;
}

static size_t draw_distance(void)
{
    return longest_distance() - draw_below(interval / 2 * 2 + 1);
}

/*
 * A thread starts at a random place on the line, so that even its first byte has the usual chance.
 * Such a place is more likely to lie in a long gap than in a short one.
 */
static size_t draw_first_distance(void)
{
    uint64_t entropy;

    /* The kernel's random bytes are also the stack's canary, so only a mix of them is kept. */
    memcpy(&entropy, (const char *)getauxval(AT_RANDOM) + 4, sizeof(entropy));
    random_state = hash_mix(hash_mix(hash_mix(entropy, 0) >> 32, ++seeds), (uint64_t)getpid());

    for (;;) {
        size_t gap = draw_distance();
        size_t place = draw_below(longest_distance());

        if (place < gap)
            return place + 1;
    }
}

void countdown_restart(void)
{
    countdown_left = 0;
}

struct heap_amount countdown_weigh(size_t size)
{
    /* The loader may allocate before there is an environment. */
    if (!interval && environ)
        countdown_configure();
    if (!interval || size == 0)
        return (struct heap_amount){0};
    if (size >= longest_distance())
        return (struct heap_amount){HEAP_BLOCK_UNIT, size};

    size_t left = countdown_left ?: draw_first_distance();
    uint64_t bytes = 0;

    for (; left <= size; left += draw_distance())
        bytes += interval;
    countdown_left = left - size;
    return (struct heap_amount){(bytes * HEAP_BLOCK_UNIT + size / 2) / size, bytes};
}
