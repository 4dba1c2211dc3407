/* Times in nanoseconds. Everything that orders events uses the monotonic clock, as BPF does. */
#pragma once

#include <stdint.h>
#include <time.h>

#define MILLISECOND 1000000ULL
#define SECOND 1000000000ULL
#define FOREVER UINT64_MAX

static inline uint64_t clock_from_timespec(struct timespec time)
{
    return (uint64_t)time.tv_sec * SECOND + (uint64_t)time.tv_nsec;
}

static inline struct timespec clock_to_timespec(uint64_t time)
{
    return (struct timespec){.tv_sec = (time_t)(time / SECOND), .tv_nsec = (long)(time % SECOND)};
}

static inline uint64_t clock_read(clockid_t clock)
{
    struct timespec time;

    clock_gettime(clock, &time);
    return clock_from_timespec(time);
}

static inline uint64_t clock_now(void)
{
    return clock_read(CLOCK_MONOTONIC);
}

/* What the wall clock, as it is set now, showed at a monotonic time. */
static inline uint64_t clock_to_unix(uint64_t monotonic)
{
    return clock_read(CLOCK_REALTIME) - clock_now() + monotonic;
}

/* A timeout for poll(2) that ends at the deadline or just after it. */
static inline int clock_timeout(uint64_t deadline)
{
    uint64_t now = clock_now();

    if (deadline == FOREVER)
        return -1;
    if (deadline <= now)
        return 0;

    uint64_t milliseconds = (deadline - now + MILLISECOND - 1) / MILLISECOND;
    return milliseconds > INT32_MAX ? INT32_MAX : (int)milliseconds;
}
