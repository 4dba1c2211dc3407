/* Symbolization in an inspector: turns addresses in a file into names, and demangles names. */
#pragma once

#include "daemon/inspector/cache.h"
#include "lib/ipc/channel.h"

void naming_init(struct cache *cache, size_t memory_limit);

/* Answers one INSPECTOR_NAME. */
int naming_serve(struct cache *cache, int socket, struct message *message);
int naming_demangle(int socket, const struct message *message);
