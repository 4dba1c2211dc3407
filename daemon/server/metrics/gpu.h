/* The GPU's part of /status and /metrics. */
#pragma once

#include <jansson.h>

#include "daemon/server/http/exchange.h"
#include "lib/ipc/collector_messages.h"

json_t *gpu_figures_describe(const struct collector_status *collector, const struct viewer *viewer);

/* It may wait a second for NVML. */
void gpu_figures_write_metrics(const struct collector_status *collector, struct buffer *output);
