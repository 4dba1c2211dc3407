/*
 * Receives a program's NVTX calls, even before cuInit, and applies them to the calling thread's
 * ranges (ranges.h).
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Takes NVTX's function that gives its tables. Returns whether ours are now in them. */
bool nvtx_calls_connect(const void *(*get_table)(uint32_t id));
