/* Starts and ends the inspectors, which are all children of the collector. Main thread only. */
#pragma once

#include <sys/types.h>

#include "lib/ipc/collector_messages.h"

struct inspectors {
    int program;
    /* 0 where none is running. */
    pid_t pids[INSPECTOR_ROLE_COUNT];
};

/* Logs any failure. */
int inspectors_init(struct inspectors *inspectors);

/* Ends them all, and waits for them. */
void inspectors_deinit(struct inspectors *inspectors);

/* Replaces the inspector in this role, and returns a socket to the new one. */
int inspectors_start(struct inspectors *inspectors, enum inspector_role role);

/* Clears away any that have ended. */
void inspectors_reap(struct inspectors *inspectors);
