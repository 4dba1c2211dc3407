/* Passes on the Python code objects that a shim has described. Main thread only. */
#pragma once

#include "daemon/collector/stacks/runtimes/functions.h"
#include "lib/shim/definitions.h"

/*
 * `code` must be valid, and be followed by its parts. The key that it has is a process's own
 * choice, so the caller gives one that cannot stand for another's code.
 */
void shim_code_teach(struct functions *functions, const struct shim_code *code, uint64_t key,
                     uint64_t tenant);
