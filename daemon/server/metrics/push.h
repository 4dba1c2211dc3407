/* The push's part of /status and /metrics. */
#pragma once

#include <jansson.h>

#include "lib/push/pusher.h"

json_t *push_figures_describe(const struct push_status *status);
void push_figures_write_metrics(const struct push_status *status, struct buffer *output);
