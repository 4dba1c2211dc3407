/*
 * Holds each sample until its stacks are finished, and then hands it back to its source.
 *
 * Most samples pass straight through. A sample waits here if its process must be read, a file
 * opened or its unwinding finished, and it is retried whenever the collector wakes. No sample is
 * dropped. It continues with the frames that it has when its deadline passes, or when its tenant
 * has more than its share of the waiting samples. Main thread only.
 */
#pragma once

#include "daemon/collector/pipeline/sample.h"
#include "daemon/collector/stacks/unwinding/finisher.h"

/* Is shown each sample after its source has added it, and may take its stacks. */
struct sample_observer {
    void (*observe)(void *context, struct sample *sample);
    void *context;
};

struct pipeline {
    struct processes *processes;
    struct finisher *finisher;
    struct sample_observer observer;

    VECTOR(struct sample) waiting;
    size_t waiting_size;
    /* Those that only linger, and so need no retry until another sample comes. */
    size_t lingering_count;
    /* A sample has come since the last pipeline_advance. */
    bool has_new;
    /* These count only the samples that BPF has sent. */
    uint64_t sample_count;
    uint64_t finished_in_bpf_count;
};

void pipeline_init(struct pipeline *pipeline, struct processes *processes,
                   struct finisher *finisher, struct sample_observer observer);
void pipeline_deinit(struct pipeline *pipeline);

/* Whether there is room for the copy of a stack that comes with a sample. */
bool pipeline_has_room(const struct pipeline *pipeline);

/* Takes the sample. It is not looked at before the next pipeline_advance. */
void pipeline_submit(struct pipeline *pipeline, struct sample sample);

/* The same, to the slice of the sample's own time. One from after the stop is dropped. */
void pipeline_submit_at(struct pipeline *pipeline, struct slices *slices, struct sample sample);

/* The process table must be up to date for every sample that has been submitted. */
void pipeline_advance(struct pipeline *pipeline, uint64_t now);
