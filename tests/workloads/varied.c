/*
 * varied MODE SECONDS [DEPTH THREADS]: a tenant whose samples hardly ever repeat.
 *
 * stacks     each thread naps at the end of a new random path of calls, and one more spins there
 * threads    short-lived threads, each with a new name
 * processes  short-lived processes, each with a new name
 */
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "spin.h"

#define NAP_MICROSECONDS 25000
#define BATCH_SIZE 16

struct walker {
    uint64_t random;
    int naps;
};

static time_t deadline;
static int depth;

FRAME static void go_left(struct walker *walker, int left);
FRAME static void go_right(struct walker *walker, int left);

static inline __attribute__((always_inline)) void go_on(struct walker *walker, int left)
{
    walker->random = walker->random * 6364136223846793005ULL + 1442695040888963407ULL;
    if (left > 0)
        (walker->random >> 63 ? go_left : go_right)(walker, left - 1);
    else if (walker->naps)
        usleep(NAP_MICROSECONDS);
    else
        burn(0.0001);
}

static void go_left(struct walker *walker, int left)
{
    go_on(walker, left);
}

static void go_right(struct walker *walker, int left)
{
    go_on(walker, left);
}

FRAME static void *wander(void *number)
{
    struct walker walker = {(uintptr_t)number, number != NULL};

    while (time(NULL) < deadline)
        go_left(&walker, depth);
    return NULL;
}

FRAME static void *visit(void *number)
{
    char name[16];

    snprintf(name, sizeof(name), "n%u", (unsigned)(uintptr_t)number);
    prctl(PR_SET_NAME, name);
    burn(0.0001);
    usleep(1000);
    return NULL;
}

static void run_threads(uintptr_t first)
{
    pthread_t threads[BATCH_SIZE];

    for (uintptr_t i = 0; i < BATCH_SIZE; i++) {
        if (pthread_create(&threads[i], NULL, visit, (void *)(first + i)))
            abort();
    }
    for (size_t i = 0; i < BATCH_SIZE; i++)
        pthread_join(threads[i], NULL);
}

static void run_processes(uintptr_t first)
{
    for (uintptr_t i = 0; i < BATCH_SIZE; i++) {
        if (fork() == 0) {
            visit((void *)(first + i));
            _exit(0);
        }
    }
    while (wait(NULL) > 0)
        continue;
}

int main(int count, char **arguments)
{
    const char *mode = count > 1 ? arguments[1] : "stacks";
    uintptr_t threads = (uintptr_t)number_argument(count, arguments, 4, 100);
    pthread_t thread;

    deadline = time(NULL) + (time_t)number_argument(count, arguments, 2, 10);
    depth = (int)number_argument(count, arguments, 3, 1000);

    if (strcmp(mode, "stacks") == 0) {
        for (uintptr_t number = 1; number <= threads; number++)
            pthread_create(&thread, NULL, wander, (void *)number);
        wander(NULL);
    }
    for (uintptr_t first = 0; time(NULL) < deadline; first += BATCH_SIZE)
        (strcmp(mode, "threads") == 0 ? run_threads : run_processes)(first);
    return 0;
}
