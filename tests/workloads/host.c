/*
 * host SECONDS ROUNDS LIBRARY...: loads each library in turn, runs it for that long and unloads it.
 * It prints where each was. With $VIA set, each is first copied over that one file.
 */
#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "spin.h"

static const char *copy_over(const char *source, const char *destination)
{
    int from = open(source, O_RDONLY);
    int to = open(destination, O_WRONLY | O_CREAT | O_TRUNC, 0755);

    sendfile(to, from, NULL, 1 << 30);
    close(from);
    close(to);
    return destination;
}

FRAME static void visit(const char *path, double seconds)
{
    const char *via = getenv("VIA");
    void *library = dlopen(via ? copy_over(path, via) : path, RTLD_NOW);
    void (*run)(double) = dlsym(library, "run");
    Dl_info place;

    dladdr(run, &place);
    printf("%p\n", place.dli_fbase);
    run(seconds);
    dlclose(library);
}

int main(int count, char **arguments)
{
    for (int round = 0; round < number_argument(count, arguments, 2, 1); round++) {
        for (int i = 3; i < count; i++)
            visit(arguments[i], number_argument(count, arguments, 1, 1));
    }
    return 0;
}
