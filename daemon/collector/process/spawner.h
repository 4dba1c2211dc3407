/*
 * Starts the collector's child processes, from a thread that has its own descriptor table. A child
 * closes every descriptor that it inherits, and closing a file on a hung FUSE mount never returns.
 * So no child may inherit a tenant's file. Any thread may call these functions.
 */
#pragma once

#include <pthread.h>
#include <sys/types.h>

struct spawner {
    int socket;
    pthread_mutex_t lock;
};

/* Call it before any tenant's file is open. The thread, and its children, end with the process. */
int spawner_init(struct spawner *spawner);

/* Like spawn_program. */
int spawner_start(struct spawner *spawner, int program, const char *name, const char *argument,
                  pid_t *pid);
