/* idlers PROCESSES THREADS: that many processes, each with that many threads, which all sleep. */
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

#include "spin.h"

FRAME static void *idle(void *unused)
{
    for (;;)
        pause();
    return unused;
}

static void start_threads(int count)
{
    pthread_attr_t attributes;
    pthread_t thread;

    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 65536);
    for (int i = 0; i < count; i++) {
        if (pthread_create(&thread, &attributes, idle, NULL))
            abort();
    }
}

int main(int count, char **arguments)
{
    int processes = (int)number_argument(count, arguments, 1, 10);
    int threads = (int)number_argument(count, arguments, 2, 1);

    if (count > 3) {
        start_threads(threads - 1);
        puts("ready");
        fflush(stdout);
        idle(NULL);
    }

    /* Each is executed afresh, so that no two have the same addresses. */
    for (int i = 0; i < processes; i++) {
        if (fork() == 0) {
            execl("/proc/self/exe", arguments[0], "1", count > 2 ? arguments[2] : "1", "child",
                  (char *)NULL);
            abort();
        }
    }
    idle(NULL);
}
