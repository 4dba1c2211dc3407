/*
 * Controls the shim's state in a process that uses CUDA: recording, dormant, or stopped for good.
 */
#pragma once

#include <stdbool.h>

/* Call once, within cuInit. If it is off, it does no more than say so to collectors. */
void control_start(bool is_off);

/* Another tool is about to use CUPTI, so the shim leaves it for good. Any thread, at any time. */
void control_yield(bool takes_buffers);
