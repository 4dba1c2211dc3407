/* The role that finishes the walks that BPF could not, and compiles the rules that it lacked. */
#pragma once

#include "daemon/inspector/cache.h"
#include "lib/ipc/channel.h"

void unwinding_init(struct cache *cache);

/* Answers one INSPECTOR_UNWIND. */
int unwinding_serve(struct cache *cache, int socket, struct message *message);
