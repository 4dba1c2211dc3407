/* Hosts a walker (walk.h) for a thread that is not running. A worker calls it. */
#pragma once

#include "lib/runtime/chain/walkers.h"
#include "lib/runtime/runtime.h"

void chain_walk_stopped(const struct chain_walker *walker, struct runtime_stopped_walk *stopped);
