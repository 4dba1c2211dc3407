/*
 * Starts the collector's children, from a thread that has a table of descriptors of its own. A
 * child closes every descriptor that it inherits, and closing one on a hung FUSE mount never
 * returns. So no child may inherit a tenant's file. Any thread may call it.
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
