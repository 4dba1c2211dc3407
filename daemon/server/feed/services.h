/*
 * Keeps each service's counts, for /metrics. It has no lock of its own, and relies on the feed's.
 */
#pragma once

#include "lib/capture/capture.h"
#include "lib/profile/causes.h"

struct service {
    char name[sizeof(((struct process_counts *)0)->service)];
    uint64_t last_active;
    /* Since it was first seen, in the open window, and in the last whole one. */
    struct task_counts total;
    struct task_counts open;
    struct task_counts last;
    /* Scaled as it comes, so that it never falls. */
    uint64_t events[EVENT_LIMIT];
    /* Time off the CPU since it was first seen, by cause and by whether it was waiting for work. */
    uint64_t waits[CAUSE_COUNT][2];
};

struct resident_service {
    /* Owned. */
    char *name;
    uint64_t bytes;
};

/* A zeroed one is empty. */
struct services {
    /* In order of name. */
    VECTOR(struct service *) all;
    /* The latest reading of `rss`, largest first. It also has services that never run. */
    VECTOR(struct resident_service) residents;
};

void services_deinit(struct services *services);
void services_add(struct services *services, const struct capture_slice *slice);
void services_write_metrics(const struct services *services, const struct event_set *events,
                            struct buffer *output);
void services_write_resident_metrics(const struct services *services, struct buffer *output);
