/*
 * The collector's main loop, which runs on the main thread. It drains BPF's ring, lets every part
 * do its pending work, and serves the front end. One pass over the parts is called a turn.
 */
#pragma once

#include "daemon/collector/collector.h"

/* Call it before any thread is started. Returns a descriptor for loop_run. */
int loop_watch_signals(void);

/* Returns 0 after the last profile, or an error if the front end has gone. */
int loop_run(struct collector *collector, int signals);
