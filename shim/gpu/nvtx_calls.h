/* Takes a program's calls to NVTX, even before cuInit, and passes them to its thread's ranges. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Takes NVTX's function that gives its tables. Returns whether ours are now in them. */
bool nvtx_calls_connect(const void *(*get_table)(uint32_t id));
