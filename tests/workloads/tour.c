/* Passes briefly through the kinds of frame that are hard to unwind. Tests single-step it. */
#include <alloca.h>
#include <signal.h>
#include <string.h>

#include "spin.h"

static volatile int sink;

FRAME static int compare(const void *left, const void *right)
{
    return *(const int *)left - *(const int *)right;
}

FRAME static void sort(void)
{
    int numbers[] = {3, 1, 2, 5, 4};

    qsort(numbers, 5, sizeof(int), compare);
    sink = numbers[0];
}

FRAME static void use(volatile char *memory)
{
    memory[0] = 1;
    sort();
}

/* An aligned local, alloca and an argument on the stack: the CFA becomes an expression. */
FRAME static void realigned(int a, int b, int c, int d, int e, int f, int size)
{
    __attribute__((aligned(64))) char aligned[64];

    use(aligned);
    use(alloca((size_t)size));
    sink = a + b + c + d + e + f + size;
}

FRAME static void handle(int signal)
{
    realigned(signal, 2, 3, 4, 5, 6, 48);
}

int main(void)
{
    struct timespec time;

    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handle}, NULL);
    raise(SIGTRAP);
    realigned(1, 2, 3, 4, 5, 6, 32);
    clock_gettime(CLOCK_MONOTONIC, &time);
    raise(SIGUSR1);
    raise(SIGTRAP);
    return 0;
}
