/* The shim's life in a process that uses CUDA: when it records, sleeps and quits. */
#pragma once

#include <stdbool.h>

/* Call once, within cuInit. If it is off, it does no more than say so to collectors. */
void control_start(bool is_off);

/* Another tool is about to use CUPTI, so the shim leaves it for good. Any thread, at any time. */
void control_yield(bool takes_buffers);
