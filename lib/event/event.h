/* Describes a perf event, and opens it with perf_event_open. */
#pragma once

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stdint.h>

#define EVENT_NAME_SIZE 64
#define EVENT_SPEC_LIMIT 512
#define EVENT_FREQUENCY_LIMIT 10000
#define EVENT_DEVICES "/sys/bus/event_source/devices"

/* Plain data, which a front end passes to its collector. */
struct event {
    /* Letters, digits, '-' and '_', so that it can be a profile type and part of a file's name. */
    char name[EVENT_NAME_SIZE];
    uint64_t config[3];
    /* At most one of these is set. With neither, it is sampled at the profiler's own rate. */
    uint64_t period;
    uint32_t frequency;
    uint32_t type;
    uint8_t excludes_user;
    uint8_t excludes_kernel;
    /* Otherwise it is only counted. */
    uint8_t is_sampled;
    uint8_t padding[5];
};

/* Whether the two count the same thing. */
bool event_equals(const struct event *left, const struct event *right);

/* Whether its values are nanoseconds. */
bool event_is_clock(const struct event *event);

/* Whether it counts page faults of a kind: PERF_COUNT_SW_PAGE_FAULTS_MIN or _MAJ. */
bool event_counts_faults(const struct event *event, enum perf_sw_ids kind);

/* What to count, but not how. */
struct perf_event_attr event_attributes(const struct event *event);

/* Returns a descriptor for a CPU, or with -1 for the calling thread, or a negative errno. */
int event_open(struct perf_event_attr *attributes, int cpu);
