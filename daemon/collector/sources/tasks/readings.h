/*
 * Takes each reading of a process's tasks from when it is due until it is in its slice. It is the
 * client for the inspectors that read them, and never blocks. Main thread only.
 */
#pragma once

#include "daemon/collector/sources/tasks/watched.h"

struct readings {
    const struct source_parts *parts;
    struct inspector_client client;
    /* By handle, the files that hold no runtime with tasks, and those reported as unsupported. */
    struct map barren_files;
    struct map reported_files;
    uint16_t random_state[3];
    /* Nothing is read from this time on. */
    uint64_t until;

    /* By tenant, how many are open or about to be. The owner counts them afresh for each round. */
    struct holdings memories;
};

void readings_init(struct readings *readings, const struct source_parts *parts);
void readings_deinit(struct readings *readings);

/* Ends the inspectors, until the next reading. None may be under way. */
void readings_pause(struct readings *readings);

void readings_count_memory(struct readings *readings, const struct watched *watched, uint64_t now);

/* Returns when to call it again, even if no worker or inspector has answered. */
uint64_t readings_advance(struct readings *readings, struct watched *watched, uint64_t now);

/* Ends any reading without a result. */
void readings_cancel(struct readings *readings, struct watched *watched);
