/* Parses a perf event as a user writes it on the command line. */
#pragma once

#include "lib/event/event.h"

/*
 * Reads "cycles", "sw:page-faults", "r003c" or "cpu/event=0x3c/", then ":u" or ":k", then "@1000"
 * or "@99hz". `devices` is where sysfs describes the PMUs. Fails with -ENOENT for a name that is
 * not there, with -ENOTSUP for a PMU that does not count for tasks, with -ERANGE for a bad rate,
 * and otherwise with -EINVAL.
 */
int event_parse(const char *spec, const char *devices, struct event *event);
