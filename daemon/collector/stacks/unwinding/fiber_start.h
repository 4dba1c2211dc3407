/*
 * Decides whether unwinding has reached the start of a fiber. Many fiber libraries give a fiber's
 * first function a return address of 0. But an unwinding error or a damaged stack often produces a
 * 0 too. In those cases the real callers are still on the stack above it.
 */
#pragma once

#include "daemon/collector/stacks/stacks.h"

/* Whether the sample's walk stands at such an address, with no sign of a caller above. */
bool fiber_start_is_reached(const struct stacks *stacks);
