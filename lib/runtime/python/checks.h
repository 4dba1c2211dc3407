/* Checks a thread's Python frames against its native frames, and removes any that may be wrong. */
#pragma once

#include "lib/runtime/runtime.h"

/* As a runtime's `check`. */
enum runtime_status python_checks_apply(const struct runtime_stacks *stacks);
