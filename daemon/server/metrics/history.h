/* Writes the history section of /status and /metrics. */
#pragma once

#include <jansson.h>

#include "lib/history/history.h"

json_t *history_metrics_describe(const struct history_status *status);
void history_metrics_write(const struct history_status *status, struct buffer *output);
