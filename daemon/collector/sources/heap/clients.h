/* The table of heap clients, and what becomes of their processes. Main thread only. */
#pragma once

#include "daemon/collector/sources/heap/client.h"

struct heap_clients {
    const struct source_parts *parts;
    size_t limit;
    /* In no set order. */
    VECTOR(struct heap_client *) all;
    /* The latest for each pid. */
    struct map by_pid;
    uint64_t last_id;
    /* For readings.h: the sites that have been skipped past since the last reading. */
    size_t skipped_count;
};

void heap_clients_init(struct heap_clients *clients, const struct source_parts *parts);
void heap_clients_deinit(struct heap_clients *clients);

/*
 * Takes the reader, and retains the process. Returns NULL if the buffer has a client already, or if
 * there is no room.
 */
struct heap_client *heap_clients_add(struct heap_clients *clients, const struct task_identity *task,
                                     struct process *process, struct heap_reader reader);

/* Finds those whose processes have ended. Returns whether there were any. */
bool heap_clients_check_lives(struct heap_clients *clients, uint64_t now);

/* For a recording of a command. Of the processes that have ended, only those that ended with it
 * count. */
void heap_clients_end_lingering(struct heap_clients *clients, const struct slice *slice);

/* Drops those that have nothing more to give. */
void heap_clients_sweep(struct heap_clients *clients);
