/* Reads asyncio's suspended tasks. The event loop plays no part, so any loop will do. */
#pragma once

#include "lib/runtime/tasks.h"

extern const struct task_reader asyncio_reader;
