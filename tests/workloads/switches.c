/*
 * switches SECONDS: times round trips of a byte between two threads. In turn with those, it times
 * the same system calls made by one thread, which a busy machine slows as much and a hook on
 * switches does not. It prints the median of each, and of their ratio. It does all that again for
 * each line of its input.
 */
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

#include "spin.h"

#define BATCH 100
#define BATCH_LIMIT 100000

static int there[2];
static int back[2];
static int own[2];

static double now(void)
{
    struct timespec time;

    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static void *answer(void *unused)
{
    for (char byte; read(there[0], &byte, 1) == 1 && write(back[1], &byte, 1) == 1;)
        continue;
    return unused;
}

static double time_trips(int out, int in, int count)
{
    double start = now();
    char byte = 0;

    for (int i = 0; i < count; i++) {
        if (write(out, &byte, 1) != 1 || read(in, &byte, 1) != 1)
            abort();
    }
    return (now() - start) / BATCH;
}

static int compare(const void *left, const void *right)
{
    return (*(const double *)left > *(const double *)right) -
           (*(const double *)left < *(const double *)right);
}

static double median(double *values, size_t count)
{
    qsort(values, count, sizeof(*values), compare);
    return values[count / 2];
}

static void measure(double seconds)
{
    static double trips[BATCH_LIMIT];
    static double ratios[BATCH_LIMIT];
    double deadline = now() + seconds;
    size_t batches = 0;

    do {
        trips[batches] = time_trips(there[1], back[0], BATCH);
        ratios[batches] = trips[batches] / time_trips(own[1], own[0], 2 * BATCH);
    } while (++batches < BATCH_LIMIT && now() < deadline);

    printf("trip %.9f\nratio %f\n", median(trips, batches), median(ratios, batches));
    fflush(stdout);
}

int main(int count, char **arguments)
{
    pthread_t thread;

    if (pipe(there) || pipe(back) || pipe(own) || pthread_create(&thread, NULL, answer, NULL))
        return 1;

    do
        measure(number_argument(count, arguments, 1, 1));
    while (getchar() == '\n');
    return 0;
}
