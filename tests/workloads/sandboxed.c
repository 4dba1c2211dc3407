/* Enters the inspector's sandbox, tries what an inspector must not do, and prints what worked. */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "lib/ipc/sandbox.h"

#define MEMORY_LIMIT (64ULL << 20)

static void report(const char *what, int has_worked)
{
    printf("%s: %s\n", what, has_worked ? "allowed" : "refused");
}

int main(int count, char **arguments)
{
    pid_t self = getpid();

    if (count != 1 || sandbox_enter(MEMORY_LIMIT))
        return 1;

    void *small = malloc(1 << 20);
    void *huge = malloc(2 * MEMORY_LIMIT);
    report("allocate", small != NULL);
    report("allocate past the limit", huge != NULL);
    report("open", open(arguments[0], O_RDONLY) >= 0);
    report("socket", socket(AF_UNIX, SOCK_STREAM, 0) >= 0);
    report("fork", syscall(SYS_fork) >= 0);
    report("kill", kill(self, 0) == 0);
    report("map code", mmap(NULL, 1, PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED);
    free(small);
    free(huge);
    return 0;
}
