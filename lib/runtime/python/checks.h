/* Checks a sample's Python frames against its native ones, and withdraws what may be wrong. */
#pragma once

#include "daemon/collector/stacks/stacks.h"

/* Call it once, when both walks are over. */
void python_checks_apply(struct stacks *stacks);
