/*
 * Usage: mapper CHILDREN SECONDS. Maps 8,000 empty files as code, and forks children that each
 * map one more, so that no two have the same mappings. They then take turns to spin.
 */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define MAPPING_COUNT 8000
#define TURN 0.005

static double now(void)
{
    struct timespec time;

    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static void map_code(void)
{
    int file = memfd_create("code", 0);

    if (mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, file, 0) == MAP_FAILED)
        abort();
    close(file);
}

/* Whoever reads the byte has the turn. */
static void take_turns(const int baton[2], double end)
{
    char byte;

    while (read(baton[0], &byte, 1) == 1) {
        for (double until = now() + TURN; now() < until && until < end;)
            continue;
        if (write(baton[1], &byte, 1) != 1 || now() >= end)
            break;
        usleep(1000);
    }
}

int main(int count, char **arguments)
{
    int baton[2];

    if (count != 3 || pipe(baton))
        return 2;

    /* The pauses keep the kernel's ring of records from filling. */
    double end = now() + strtod(arguments[2], NULL);
    for (int i = 0; i < MAPPING_COUNT; i++) {
        map_code();
        if (i % 50 == 0)
            usleep(3000);
    }

    for (long left = strtol(arguments[1], NULL, 10); left > 0; left--) {
        if (fork() == 0) {
            prctl(PR_SET_PDEATHSIG, SIGKILL);
            map_code();
            take_turns(baton, end);
            _exit(0);
        }
    }

    if (write(baton[1], "", 1) != 1)
        return 1;
    while (wait(NULL) > 0)
        continue;
    return 0;
}
