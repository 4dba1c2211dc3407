/* History's part of /status and /metrics. */
#pragma once

#include <jansson.h>

#include "lib/history/history.h"

json_t *history_figures_describe(const struct history_status *status);
void history_figures_write_metrics(const struct history_status *status, struct buffer *output);
