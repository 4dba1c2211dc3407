/*
 * Receives a capture's slices on a separate thread and passes each to a callback. Meanwhile the
 * calling thread waits for a reason to stop, such as a signal or the target's exit.
 */
#pragma once

#include <signal.h>

#include "lib/capture/capture.h"

enum recording_end {
    RECORDING_TARGET_ENDED,
    RECORDING_TIME_UP,
    /* The terminal sent it, so the command has had it too. */
    RECORDING_INTERRUPTED,
    RECORDING_SIGNALLED,
    RECORDING_COLLECTOR_GONE,
    RECORDING_RECEIVER_FAILED,
};

struct recording {
    struct capture *capture;
    /* The recording ends when all of these have, if there are any. */
    const struct number_list *pids;
    uint64_t duration;
    /* Blocked by the caller. Any of them ends the recording. */
    sigset_t signals;

    void (*receive)(void *context, const struct capture_slice *slice);
    void *context;
    /* Unless NULL, `receive` may set this to end the recording. */
    const int *error;

    /* Results. */
    enum recording_end end;
    int signal;
};

void recording_run(struct recording *recording);

/* From now on a signal ends us like any program. Those that have come so far are dropped. */
void recording_unblock_signals(const struct recording *recording);
