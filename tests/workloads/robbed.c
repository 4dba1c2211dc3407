/* robbed SECONDS: spins, and prints how the kernel accounts for the time that it was on a CPU. */
#include <stdio.h>

#include "spin.h"

static double clock_seconds(void)
{
    struct timespec time;

    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static double queued_seconds(void)
{
    FILE *file = fopen("/proc/thread-self/schedstat", "r");
    char line[128];
    char *second;

    if (!file || !fgets(line, sizeof(line), file))
        abort();
    fclose(file);
    strtod(line, &second);
    return strtod(second, NULL) / 1e9;
}

FRAME static void spin(double seconds)
{
    burn(seconds);
}

int main(int count, char **arguments)
{
    double passed = -clock_seconds();
    double queued = -queued_seconds();
    double running = -thread_seconds();

    spin(number_argument(count, arguments, 1, 1));
    running += thread_seconds();
    queued += queued_seconds();
    passed += clock_seconds();
    printf("running %f\nstolen %f\n", running, passed - queued - running);
    return 0;
}
