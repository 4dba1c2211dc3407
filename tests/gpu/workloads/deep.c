/* For the benchmark: launches from the bottom of a chain of different functions. */
#include <execinfo.h>
#include <linux/perf_event.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "tests/gpu/double/double.h"

#define CHAIN_LENGTH 100

struct trial {
    uint64_t count;
    /* How many native frames a launch is to have, and the least time from one to the next. */
    uint64_t depth;
    uint64_t interval;
    uint64_t is_on_own_thread;
    /* Each launch comes down the chain anew, by one of this many paths. 0 for a loop at its foot.
     */
    uint64_t path_count;
    uint64_t path;
    /* The result: nanoseconds of the process's CPU time. */
    uint64_t cost;
};

void run_trial(struct trial *trial);
uint64_t time_uprobe(const char *own_path, uint64_t load_address, uint32_t type, uint64_t count);

static uint64_t cpu_time(void)
{
    struct timespec time;

    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time);
    return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

static __attribute__((noinline)) long launch_all(struct trial *trial)
{
    uint64_t due = trial->interval ? double_now() : 0;

    for (uint64_t i = 0; i < (trial->path_count ? 1 : trial->count); i++, due += trial->interval) {
        while (trial->interval && double_now() < due)
            continue;
        cudaLaunchKernel("_ZN2at6native29vectorized_elementwise_kernelILi4EfEEviT0_", 10, 0);
    }
    return 0;
}

/* Each digit of the path's number picks the function at one depth. */
static long link_at(const struct trial *trial, long left)
{
    if (left % 25 != 10 || left > 75)
        return left;
    return left + (long)(trial->path / (left == 10 ? 1 : left == 35 ? 10 : 100) % 10);
}

typedef long (*link_function)(struct trial *trial, long left);
static const link_function chain[CHAIN_LENGTH];

/* Frames differ in size and keep values in saved registers, and some need a frame pointer. */
#define LINK(tens, units) \
    static long link_##tens##units(struct trial *trial, long left) \
    { \
        volatile char room[8 + 24 * (units)]; \
        long first = (long)trial->count * (1##tens##units); \
        long second = (units) % 2 ? (long)trial->depth + left : 0; \
        room[0] = (char)((units) == 4 ? (long)__builtin_frame_address(0) : 0); \
        long result = \
            left > 0 ? chain[link_at(trial, left - 1)](trial, left - 1) : launch_all(trial); \
        return (result ^ first) * (second + 1) + room[0]; \
    }
#define NAME(tens, units) link_##tens##units,
/* clang-format off */
#define TEN(X, tens) \
    X(tens, 0) X(tens, 1) X(tens, 2) X(tens, 3) X(tens, 4) \
    X(tens, 5) X(tens, 6) X(tens, 7) X(tens, 8) X(tens, 9)
#define HUNDRED(X) \
    TEN(X, 0) TEN(X, 1) TEN(X, 2) TEN(X, 3) TEN(X, 4) \
    TEN(X, 5) TEN(X, 6) TEN(X, 7) TEN(X, 8) TEN(X, 9)
/* clang-format on */

HUNDRED(LINK)
static const link_function chain[CHAIN_LENGTH] = {HUNDRED(NAME)};

static void *descend(void *argument)
{
    /* The last link, launch_all, cudaLaunchKernel and double_enter. */
    const long below_chain = 4;
    struct trial *trial = argument;
    void *frames[CHAIN_LENGTH];
    long left = (long)trial->depth - backtrace(frames, CHAIN_LENGTH) - below_chain;

    if (left < 0 || left >= CHAIN_LENGTH)
        return NULL;

    uint64_t began = cpu_time();
    for (uint64_t i = 0; i < (trial->path_count ? trial->count : 1); i++) {
        trial->path = trial->path_count ? i * 7919 % trial->path_count : 0;
        chain[left](trial, left);
    }
    trial->cost = cpu_time() - began;
    return NULL;
}

void run_trial(struct trial *trial)
{
    pthread_t thread;

    if (!trial->is_on_own_thread)
        descend(trial);
    else if (pthread_create(&thread, NULL, descend, trial) == 0)
        pthread_join(thread, NULL);
}

/* The kernel emulates a one-byte nop, which makes this the cheapest hit that takes a trap. */
static __attribute__((noinline)) void probed(void)
{
    __asm__ volatile("nop");
}

/* The CPU time of `count` hits of a uprobe that only counts, or 0 if it did not count them all. */
uint64_t time_uprobe(const char *own_path, uint64_t load_address, uint32_t type, uint64_t count)
{
    struct perf_event_attr event = {.type = type,
                                    .size = sizeof(event),
                                    .config1 = (uintptr_t)own_path,
                                    .config2 = (uintptr_t)probed - load_address};
    int counter = (int)syscall(SYS_perf_event_open, &event, 0, -1, -1, 0);
    uint64_t began = cpu_time();
    uint64_t hits = 0;

    for (uint64_t i = 0; i < count; i++)
        probed();

    uint64_t cost = cpu_time() - began;
    bool is_counted = read(counter, &hits, sizeof(hits)) == sizeof(hits) && hits == count;
    close(counter);
    return is_counted ? cost : 0;
}
