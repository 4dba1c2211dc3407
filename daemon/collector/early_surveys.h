/*
 * Surveys the JIT runtimes that are already running, before sampling begins. A late walk can trust
 * what it finds only by comparing with a reading of the runtime from before the sample.
 */
#pragma once

#include "daemon/collector/process/sideband.h"
#include "daemon/collector/stacks/unwinding/finisher.h"

/* Returns at once if no target looks like such a runtime, and within half a second in any case. */
void early_surveys_take(struct finisher *finisher, struct sideband *sideband,
                        const struct request *request);
