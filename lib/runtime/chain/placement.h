/*
 * Anchors the frames of a runtime that keeps nothing on the C stack to anchor them by. The runs are
 * paired with the native calls of the loop instead. It is for a runtime's `check`.
 */
#pragma once

#include "lib/runtime/runtime.h"

/*
 * On entry, the anchor of a frame is the address of the native function that implements it, or 0 if
 * it is interpreted. The roles are those of `find_roles`. Returns the chain's status.
 */
enum runtime_status placement_anchor(const struct runtime_stacks *stacks, const uint8_t *roles);
