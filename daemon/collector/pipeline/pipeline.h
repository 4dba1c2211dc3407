/*
 * Takes each sample from the ring to its profile. Most go straight through. One that needs its
 * process read, a file opened or its walk finished waits here, and is tried again whenever the
 * collector wakes. None is dropped: at its deadline it goes on with what it has. Main thread only.
 */
#pragma once

#include "daemon/collector/pipeline/recorder.h"
#include "daemon/collector/sources/waits/wakers.h"
#include "daemon/collector/stacks/interpreters.h"
#include "daemon/collector/stacks/unwinder.h"

struct pipeline {
    struct lookups *lookups;
    struct unwinder *unwinder;
    struct slices *slices;
    /* For those that belong to no slice. */
    uint64_t *incidents;
    struct recorder recorder;
    struct interpreters interpreters;

    /* Unless NULL, it is shown each finished sample, and returns whether it keeps it. */
    bool (*watch)(void *context, struct sample *sample);
    void *watch_context;

    struct wakers wakers;
    VECTOR(struct sample *) waiting;
    /* Those of blocked threads belong to no slice. When they are ready, their owner takes them
     * here. */
    VECTOR(struct sample *) blocked;
    size_t waiting_stack_bytes;
    uint64_t sample_count;
    uint64_t finished_in_bpf_count;
};

/* Takes a record from the ring. It is not looked at before the next pipeline_advance. */
void pipeline_accept(struct pipeline *pipeline, struct cursor bytes);

/* The same for a sample that the collector has made, whose slice is set unless it is blocked. */
void pipeline_submit(struct pipeline *pipeline, struct sample *sample);

/* The process table must be up to date for every sample that has been accepted. */
void pipeline_advance(struct pipeline *pipeline, uint64_t now);

/* Whether a sample has come since the last pipeline_advance. */
bool pipeline_has_new(const struct pipeline *pipeline);
