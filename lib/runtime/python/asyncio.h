/* The reader of asyncio's suspended tasks, which is in asyncio/. Any event loop will do. */
#pragma once

#include "lib/runtime/tasks.h"

extern const struct task_reader asyncio_reader;
