/*
 * resident [thread]: for each number on its input, holds that many MiB and prints a line. With
 * `thread`, the main thread exits first.
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

static void *serve(void *unused)
{
    char line[32];
    void *held = NULL;
    size_t size = 0;

    while (fgets(line, sizeof(line), stdin)) {
        if (held)
            munmap(held, size);
        size = strtoul(line, NULL, 10) << 20;
        held = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE,
                    -1, 0);
        if (held == MAP_FAILED)
            abort();
        puts("held");
        fflush(stdout);
    }
    return unused;
}

int main(int count, char **arguments)
{
    pthread_t thread;

    (void)arguments;
    if (count == 1)
        return serve(NULL) != NULL;
    if (pthread_create(&thread, NULL, serve, NULL))
        abort();
    pthread_exit(NULL);
}
