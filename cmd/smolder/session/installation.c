#include "cmd/smolder/session/installation.h"

#include <string.h>

#include "lib/base/cleanup.h"
#include "lib/base/memory.h"

char *installation_path(const char *name)
{
    AUTO_FREE char *path = realpath("/proc/self/exe", NULL);

    for (int i = 0; path && i < 2 && strchr(path, '/'); i++)
        *strrchr(path, '/') = '\0';
    return memory_format("%s/%s", path ? path : "/usr", name);
}
