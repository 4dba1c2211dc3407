/* Finds out which perf events this host supports, by trying to open them. Main thread only. */
#pragma once

#include "lib/base/buffer.h"
#include "lib/event/event.h"

/* Returns 0 if the event can be counted, or if it is to be sampled, that too. */
int event_probe(const struct event *event);

/* Appends the spelling of each event that can be counted, with `separator` between them. */
void event_list_available(const char *separator, struct buffer *text);

/* Logs that the host lacks the event, or what else is wrong, and what it has. */
int event_report_failure(const struct event *event, int error);
