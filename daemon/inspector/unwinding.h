/*
 * The unwinder role. It finishes the stacks that BPF could not unwind, and compiles the unwind
 * rules that BPF lacked.
 */
#pragma once

#include "daemon/inspector/cache.h"
#include "lib/ipc/channel.h"

void unwinding_init(struct cache *cache);

/* Answers one INSPECTOR_UNWIND. */
int unwinding_serve(struct cache *cache, int socket, struct message *message);
