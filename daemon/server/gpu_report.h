/* The GPU's part of /status and /metrics. */
#pragma once

#include <jansson.h>

#include "lib/ipc/collector_messages.h"

json_t *gpu_report_describe_processes(const struct collector_status *collector);

/* It may wait a second for NVML. */
void gpu_report_write_metrics(const struct collector_status *collector, struct buffer *output);
