/* Writes the push section of /status and /metrics. */
#pragma once

#include <jansson.h>

#include "lib/push/pusher.h"

json_t *push_metrics_describe(const struct push_status *status);
void push_metrics_write(const struct push_status *status, struct buffer *output);
