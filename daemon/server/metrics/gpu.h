/* Writes the GPU section of /status and /metrics. */
#pragma once

#include <jansson.h>

#include "daemon/server/http/exchange.h"
#include "lib/ipc/collector_messages.h"

json_t *gpu_metrics_describe(const struct collector_status *collector, const struct viewer *viewer);

/* It may wait a second for NVML. */
void gpu_metrics_write(const struct collector_status *collector, struct buffer *output);
