/*
 * Tells which runtimes' steppers the probes will need, by the names of the targets' programs. A
 * busy probe gives the unwinder more stacks than it can finish, so it is best not to wait until a
 * hit shows that one is needed. Main thread only.
 */
#pragma once

#include "daemon/collector/kernel/request.h"
#include "daemon/collector/stacks/inspectors.h"

/* Returns a bit for each runtime. */
uint32_t probe_forecast_steppers(const struct request *request, struct inspectors *inspectors,
                                 int targets_map);
