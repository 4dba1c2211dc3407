/* The events that the kernel names for every machine. Any one machine has only some. */
#pragma once

#include "lib/base/buffer.h"
#include "lib/event/event.h"

/* Sets the type and configuration. Case does not matter. */
bool generic_find(const char *name, struct event *event);

/* Appends the usual name of each, with its terminator. */
void generic_list(struct buffer *names);
