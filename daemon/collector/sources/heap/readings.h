/*
 * Reads the clients' sites at the end of a slice, and lists what is to join it (struct heap_entry).
 * Each tenant has a share of the sites that are read, and of the stacks that are kept. Main thread
 * only.
 */
#pragma once

#include "daemon/collector/sources/heap/clients.h"

void heap_readings_take(struct heap_clients *clients, struct slice *slice);

/* Leaves what a client has allocated so far out of `alloc`. */
void heap_readings_skip_past(struct heap_clients *clients, struct heap_client *client);
