/* relay SECONDS main|thread PROGRAM [ARGUMENT]...: spins, then executes PROGRAM from that thread.
 */
#include <pthread.h>
#include <string.h>
#include <unistd.h>

#include "spin.h"

FRAME static void before_exec(double seconds)
{
    burn(seconds);
}

static void *execute(void *command)
{
    execv(*(char **)command, command);
    _exit(1);
}

int main(int count, char **arguments)
{
    pthread_t thread;

    before_exec(number_argument(count, arguments, 1, 1));
    if (strcmp(arguments[2], "main") == 0)
        execute(arguments + 3);

    pthread_create(&thread, NULL, execute, arguments + 3);
    pthread_join(thread, NULL);
    return 1;
}
