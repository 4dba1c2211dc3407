/*
 * The kernel's generic perf events, which have the same names on every machine. A given machine
 * supports only some of them.
 */
#pragma once

#include "lib/base/buffer.h"
#include "lib/event/event.h"

/* Sets the type and configuration. Case does not matter. */
bool generic_find(const char *name, struct event *event);

/* Appends the usual name of each, with its terminator. */
void generic_list(struct buffer *names);
