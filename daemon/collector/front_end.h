/* The collector's side of lib/ipc/collector_messages.h. It never blocks. */
#pragma once

#include "daemon/collector/collector.h"

/* Tells the front end how collector_start went. */
int front_end_announce(const struct collector *collector, int start_error);

/* Handles the messages that have come. */
int front_end_serve(struct collector *collector);

/* Sends the next profile if the front end is ready. Returns 1 once it has had the last. */
int front_end_deliver(struct collector *collector);
