/* Runs the walker over a thread of another process, which is not running. */
#pragma once

#include "lib/runtime/runtime.h"

void python_walk_stopped(struct runtime_stopped_walk *stopped);
