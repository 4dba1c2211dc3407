/*
 * The daemon's main loop, which runs after it has given up root. It starts serving, reloads the
 * configuration, and shuts down. Main thread only.
 */
#pragma once

#include <signal.h>

#include "daemon/server/config/named_files.h"
#include "lib/capture/capture.h"

/* It borrows all of these. */
struct serving_parts {
    const struct configuration *flags;
    struct server_settings *settings;
    struct named_files *files;
    struct capture *capture;
    struct history *history;
    /* Who started the daemon, through sudo or not. */
    uid_t starter;
    /* Blocked by the caller. */
    sigset_t signals;
};

/* Takes the listener, and returns when the daemon is to end. Logs any failure. */
int serving_run(const struct serving_parts *parts, int listener);
