/*
 * Starts and kills the inspectors, which are all children of the collector, and tells them to unmap
 * files. The holder of an inspector's socket has the inspector killed by shutting that socket down.
 * Main thread only.
 */
#pragma once

#include "daemon/collector/process/files/files.h"
#include "daemon/collector/process/spawner.h"
#include "lib/ipc/inspector_client.h"

struct inspector_process {
    /* 0 if none is running. */
    pid_t pid;
    /* A copy of its client's. */
    int socket;
    /* When it was started, or once it has been killed, when that was. */
    uint64_t since;
    /* That of the file that it last stalled over, or 0, and whether it is counted as stuck there.
     */
    uint64_t device;
    bool is_stuck;
    /* Handles that it has yet to be told to unmap. */
    VECTOR(uint32_t) released;
};

struct inspectors {
    struct spawner *spawner;
    struct files *files;
    bool is_bounded;
    int program;

    struct inspector_process running[INSPECTOR_ROLE_COUNT][INSPECTOR_LANE_LIMIT];
    /* Killed, but not yet gone. One that is closing a file on a hung mount outlasts any signal. */
    VECTOR(struct inspector_process) dying;
};

/* Logs any failure. */
int inspectors_init(struct inspectors *inspectors, struct spawner *spawner, struct files *files,
                    bool is_bounded);

/* Ends them all, and waits for them for a moment. */
void inspectors_deinit(struct inspectors *inspectors);

/* Replaces the inspector in this place, and returns a socket to the new one. */
int inspectors_start(struct inspectors *inspectors, struct inspector_place place);

void inspectors_describe(const struct inspectors *inspectors, struct collector_status *status);

/* One has stalled over a file. Returns whether the file's mount is known to hang. */
bool inspectors_check(struct inspectors *inspectors, struct stalled_file stalled);

/* Passes on the files' `released`. Call it only while the front end holds no file. */
void inspectors_release_files(struct inspectors *inspectors);

/* Kills those whose clients have hung up, and clears away any that have ended. */
void inspectors_sweep(struct inspectors *inspectors);
