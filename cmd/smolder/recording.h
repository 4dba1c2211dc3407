/* Gathers a capture into one profile, on a thread of its own, until there is a reason to stop. */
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
};

struct recording {
    struct capture *capture;
    /* The recording ends when all of these have, if there are any. */
    const struct number_list *pids;
    uint64_t duration;
    /* Blocked by the caller. Any of them ends the recording. */
    sigset_t signals;

    /* Results. The profile is sealed, and the caller's to release. */
    struct profile *profile;
    enum recording_end end;
    int signal;
};

void recording_run(struct recording *recording);
