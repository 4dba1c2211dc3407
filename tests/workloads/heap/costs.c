/* Prints the nanoseconds that an allocation and its release take, at the best of several rounds. */
#include <time.h>

#include "cases.h"

#define PAIRS 200000
#define ROUNDS 9
#define LIVE 64

int main(void)
{
    void *blocks[LIVE] = {0};
    double best = 1e9;

    /* A program that has a heap has sampled blocks for each release to be told from. */
    for (int i = 0; i < 1024; i++)
        keep(malloc(64 << 10)); /* NOLINT: it is never freed. */

    for (int round = 0; round < ROUNDS; round++) {
        struct timespec begin, end;

        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &begin);
        for (size_t i = 0; i < PAIRS; i++) {
            free(blocks[i % LIVE]);
            blocks[i % LIVE] = keep(malloc(16 + i % LIVE * 2));
        }
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &end);

        double each =
            ((double)(end.tv_sec - begin.tv_sec) * 1e9 + (double)(end.tv_nsec - begin.tv_nsec)) /
            PAIRS;
        best = each < best ? each : best;
    }
    printf("%.2f\n", best);
    return fflush(stdout);
}
