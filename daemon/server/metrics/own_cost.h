/* What smolder's own processes use, for /metrics. */
#pragma once

#include "lib/base/buffer.h"
#include "lib/ipc/collector_messages.h"

void own_cost_write_metrics(const struct collector_status *collector, struct buffer *output);
