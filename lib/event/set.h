/*
 * The perf events that a user asked for, and the values derived from them. The main thread fills
 * it.
 */
#pragma once

#include "lib/event/counts.h"
#include "lib/event/event.h"
#include "lib/event/formula.h"

#define DERIVED_LIMIT 16

struct derived_value {
    char name[EVENT_NAME_SIZE];
    struct formula formula;
};

/* A zeroed one is empty. An event's index is also that of its count. */
struct event_set {
    size_t count;
    struct event events[EVENT_LIMIT];
    size_t derived_count;
    struct derived_value derived[DERIVED_LIMIT];
};

/* Option setters, for events or "derived:NAME=FORMULA", with commas between them. */
const char *event_set_sample_option(void *set, const char *value);
const char *event_set_count_option(void *set, const char *value);

/* Adds the usual events, as far as this host has them. Returns whether any is a hardware one. */
bool event_set_add_defaults(struct event_set *set);

/* Adds instructions a cycle and the miss rates, where the set has the events for them. */
void event_set_add_usual_ratios(struct event_set *set);

/* NAN if it has no value. */
double event_set_derive(const struct event_set *set, size_t index,
                        const struct task_counts *counts);
