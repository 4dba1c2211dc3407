/*
 * Parses and lists the events that sysfs describes, written "PMU/NAME/" or "PMU/FIELD=VALUE,.../".
 */
#pragma once

#include "lib/base/buffer.h"
#include "lib/event/event.h"

/* Fails as event_parse does. Sets the event's name only if a field "name" gives one. */
int pmu_parse(const char *text, const char *devices, struct event *event);

bool pmu_exists(const char *devices, const char *name, size_t length);

/* Appends "PMU/NAME/" for each named event, with its terminator. */
void pmu_list(const char *devices, struct buffer *names);
