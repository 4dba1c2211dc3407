/* Writes the daemon's state: /status for people, and /metrics for Prometheus. */
#pragma once

#include "daemon/server/feed/feed.h"
#include "daemon/server/http/exchange.h"

void report_write_status(const struct feed_report *report,
                         const struct interpreter_list *interpreters, const struct viewer *viewer,
                         struct buffer *output);
void report_write_metrics(const struct feed_report *report,
                          const struct interpreter_list *interpreters, struct buffer *output);
