/* The main thread's loop: it drains the ring, advances every part and serves the front end. */
#pragma once

#include "daemon/collector/collector.h"

/* Call it before any thread is started. Returns a descriptor for loop_run. */
int loop_watch_signals(void);

/* Returns 0 after the last profile, or an error if the front end has gone. */
int loop_run(struct collector *collector, int signals);
