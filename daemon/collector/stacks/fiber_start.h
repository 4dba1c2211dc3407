/*
 * Many fiber libraries give a fiber's first function a return address of 0. But a walk that has
 * gone astray, or a damaged stack, often comes to a 0 too. Then the true callers still lie above
 * it.
 */
#pragma once

#include "daemon/collector/stacks/stacks.h"

/* Whether the sample's walk stands at such an address, with no sign of a caller above. */
bool fiber_start_is_reached(const struct stacks *stacks);
