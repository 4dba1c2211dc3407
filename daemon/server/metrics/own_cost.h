/* Measures the resources that smolder's own processes use, for /metrics and the memory bound. */
#pragma once

#include "lib/base/buffer.h"
#include "lib/ipc/collector_messages.h"

void own_cost_write_metrics(const struct collector_status *collector, struct buffer *output);

/* The bytes that all of the processes hold now, without the pages of mapped files. */
uint64_t own_cost_memory(const struct collector_status *collector);
