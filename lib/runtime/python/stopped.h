/* Walks the Python frames of a stopped thread in another process. */
#pragma once

#include "lib/runtime/runtime.h"

void python_walk_stopped(struct runtime_stopped_walk *stopped);
