/* A trace's header, which precedes its first event. It owns its strings, which are never NULL. */
#pragma once

#include <stdint.h>

#include "lib/base/vector.h"

struct trace_label {
    char *key;
    char *value;
};

struct trace_probe {
    /* As the user wrote it. */
    char *definition;
    /* What to call each of its events. {NAME} stands for an argument, and {{ and }} for braces. */
    char *name;
    /* Probes with the same one share a track. Empty for the thread's own. */
    char *track;
};

struct trace_header {
    /* When it began: by the monotonic clock, as events are timed, and in Unix nanoseconds. */
    uint64_t origin;
    uint64_t unix_origin;
    char *host;
    char *kernel;
    /* Of the smolder that recorded it. */
    char *version;
    VECTOR(struct trace_label) labels;
    /* The names of the events that were counted, and of the values derived from them. */
    VECTOR(char *) counters;
    VECTOR(struct trace_probe) probes;
};

/* Takes a zeroed one too. */
void trace_header_deinit(struct trace_header *header);
