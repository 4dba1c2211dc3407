/*
 * Takes each sample from the ring to its profile. Most go straight through. One that needs its
 * process read, a file opened or its walk finished waits here, and is tried again whenever the
 * collector wakes. None is dropped: at its deadline it goes on with what it has. Main thread only.
 */
#pragma once

#include "daemon/collector/interpreters.h"
#include "daemon/collector/recorder.h"
#include "daemon/collector/unwinder.h"

struct pipeline {
    struct lookups *lookups;
    struct unwinder *unwinder;
    struct slices *slices;
    struct recorder recorder;
    struct interpreters interpreters;

    VECTOR(struct sample *) waiting;
    size_t waiting_stack_bytes;
    uint64_t sample_count;
    uint64_t finished_in_bpf_count;
};

/* Takes a record from the ring. It is not looked at before the next pipeline_advance. */
void pipeline_accept(struct pipeline *pipeline, struct cursor bytes);

/* The process table must be up to date for every sample that has been accepted. */
void pipeline_advance(struct pipeline *pipeline, uint64_t now);
