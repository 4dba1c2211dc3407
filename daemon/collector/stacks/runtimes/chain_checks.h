/*
 * Checks a thread's chains of runtime frames (chains.h). It removes frames that may be wrong, and
 * marks the stack where frames are missing.
 */
#pragma once

#include "daemon/collector/stacks/stacks.h"

/*
 * Call it once, when the walks are over. It leaves a chain for each runtime that the thread may be
 * running, which is empty if none of its frames could be read.
 */
void chain_checks_apply(struct stacks *stacks);
