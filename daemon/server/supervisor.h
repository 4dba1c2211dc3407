/*
 * Sends readiness and watchdog notifications to systemd, if systemd asked for them. Main thread
 * only.
 */
#pragma once

#include <stdint.h>

/* Such as "READY=1". */
void supervisor_tell(const char *state);

/* How often it wants "WATCHDOG=1", or 0. */
uint64_t supervisor_ping_interval(void);
