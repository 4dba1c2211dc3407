/* The role that turns a file's addresses into names. */
#pragma once

#include "daemon/inspector/cache.h"
#include "lib/ipc/channel.h"
#include "lib/object/kallsyms.h"

struct naming {
    struct cache *cache;
    struct kallsyms kernel;
    /* The collector's count of changes to the kernel's code, as of `kernel`. */
    uint64_t kernel_changes;
};

void naming_init(struct naming *naming, struct cache *cache);

/* Answers one INSPECTOR_NAME. */
int naming_serve(struct naming *naming, int socket, const struct message *message);
int naming_demangle(int socket, const struct message *message);
