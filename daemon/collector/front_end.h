/*
 * The collector's side of its protocol with the front end (lib/ipc/collector_messages.h). It
 * answers requests and delivers profiles, and never blocks. Main thread only.
 */
#pragma once

#include "daemon/collector/collector.h"
#include "daemon/collector/process/files/debug_opener.h"

struct front_end {
    struct collector *collector;
    struct debug_opener debug_opener;
    /* The end of the profile that it holds, or 0 if it is ready for another. */
    uint64_t lent_until;
};

void front_end_init(struct front_end *front_end, struct collector *collector);

/* Tells the front end how collector_start went. */
int front_end_announce(const struct collector *collector, int start_error);

/* Handles the messages that have come. */
int front_end_serve(struct front_end *front_end);

/* Sends the next profile if the front end is ready. Returns 1 once it has had the last. */
int front_end_deliver(struct front_end *front_end);
