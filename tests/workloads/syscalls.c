/* syscalls SECONDS: spends half of the time asking the vDSO for the time, and half in the kernel.
 */
#include <sys/random.h>

#include "spin.h"

FRAME static void ask_time(double until)
{
    struct timespec time;

    while (thread_seconds() < until) {
        for (int i = 0; i < 10000; i++)
            clock_gettime(CLOCK_MONOTONIC, &time);
    }
}

FRAME static void ask_kernel(double until)
{
    static char bytes[65536];

    while (thread_seconds() < until && getrandom(bytes, sizeof(bytes), GRND_INSECURE) > 0)
        continue;
}

int main(int count, char **arguments)
{
    double seconds = number_argument(count, arguments, 1, 1);

    ask_time(seconds / 2);
    ask_kernel(seconds);
    return 0;
}
