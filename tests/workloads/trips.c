/*
 * trips COUNT [RATE]: the threads "asker" and "answerer" trade a byte COUNT times, at up to RATE
 * trips a second. They say "ready" and wait for a line first, and say "done" and wait again after.
 */
#include <pthread.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "spin.h"

static int there[2];
static int back[2];

static double now(void)
{
    struct timespec time;

    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

FRAME static void *answer(void *unused)
{
    prctl(PR_SET_NAME, "answerer");
    for (char byte; read(there[0], &byte, 1) == 1 && write(back[1], &byte, 1) == 1;)
        continue;
    return unused;
}

FRAME static void ask(void)
{
    char byte = 0;

    if (write(there[1], &byte, 1) != 1 || read(back[0], &byte, 1) != 1)
        abort();
}

static void say_and_wait(const char *word)
{
    puts(word);
    fflush(stdout);
    getchar();
}

int main(int count, char **arguments)
{
    double trips = number_argument(count, arguments, 1, 1000);
    double rate = number_argument(count, arguments, 2, 0);
    pthread_t thread;

    prctl(PR_SET_NAME, "asker");
    if (pipe(there) || pipe(back) || pthread_create(&thread, NULL, answer, NULL))
        return 1;
    ask();
    say_and_wait("ready");

    double start = now();
    for (long i = 0; i < (long)trips; i++) {
        while (rate > 0 && now() < start + (double)i / rate)
            continue;
        ask();
    }
    say_and_wait("done");
    return 0;
}
