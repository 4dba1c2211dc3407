/*
 * The interface between the collector and a source of samples. lib/profile/streams.h names the
 * source of each stream. sources/sources.c calls a source's functions with that source's own state,
 * which starts zeroed. Any function but `configure` may be NULL. Main thread only.
 */
#pragma once

#include "daemon/collector/kernel/cpus.h"
#include "daemon/collector/pipeline/pipeline.h"
#include "daemon/collector/pipeline/recorder.h"

/* What a source may use. Until `attach`, only the first three are ready; until `start`, not
 * `slices`. */
struct source_parts {
    const struct request *request;
    struct sampler_bpf *bpf;
    /* By enum sample_source. Those in STREAMS have been named. */
    struct slice_stream *streams;

    volatile struct sampler_controls *controls;
    struct incidents *incidents;
    struct cpus *cpus;
    struct landmarks *landmarks;
    struct processes *processes;
    struct files *files;
    struct workers *workers;
    struct inspectors *inspectors;
    const struct attachments *attachments;
    struct stepper_loader *stepper_loader;
    struct functions *functions;
    struct recorder *recorder;
    struct slices *slices;
    struct pipeline *pipeline;
};

/* One round of the collector's loop. */
struct turn {
    uint64_t now;
    /* Every record from before this time has been accepted. */
    uint64_t drained_until;
    /* When a process last mapped code or exited. */
    uint64_t processes_changed_at;
    /* True about once a second, for work that is not urgent. */
    bool is_housekeeping;
};

struct source {
    size_t state_size;
    /* A bit for each enum record_type that goes to `accept_record`. A type has one source. */
    uint32_t record_types;
    /* The values of enum sample_source that go to `accept_sample`. */
    uint32_t first_sample_source;
    uint32_t sample_source_count;

    /*
     * Chooses its BPF programs and sizes its maps. Returns 1 if the request asks
     * for this source. If it returns 0, nothing else is called. These two log any failure.
     */
    int (*configure)(void *state, const struct source_parts *parts);
    /* The programs have been loaded. */
    int (*attach)(void *state);
    /* As in struct cpu_observer. */
    int (*open_cpu)(void *state, const struct cpu *cpu);
    void (*close_cpu)(void *state, const struct cpu *cpu);
    /* Nanoseconds between samples, or 0 once sampling has ended. Until the first call, none is due.
     */
    void (*set_period)(void *state, uint64_t period);
    /* The first slice has begun. */
    void (*start)(void *state);

    /* The bytes are valid only during the call. The source takes the stacks. With no
     * `accept_sample`, each sample becomes one total at its own time. */
    void (*accept_record)(void *state, enum record_type type, struct cursor *bytes);
    void (*accept_sample)(void *state, struct stacks *stacks, struct cursor payload);
    /* As in struct sample_observer, for the samples of every source. */
    void (*observe)(void *state, struct sample *sample);

    /* A turn drains the ring, calls `take`, brings the process table up to date, calls `advance`,
     * advances the pipeline, and calls `settle`. That returns the time up to which it has submitted
     * all that it will, so that slices may be sealed. */
    void (*take)(void *state, const struct turn *turn);
    void (*advance)(void *state, const struct turn *turn);
    uint64_t (*settle)(void *state, const struct turn *turn);
    /* When the source next needs a turn even if nothing else wakes the loop, or FOREVER. */
    uint64_t (*deadline)(const void *state);
    /* Its own inspectors, whose answers are then received before a turn. Only one may have any. */
    struct inspector_client *(*client)(void *state);

    void (*describe)(const void *state, struct collector_status *status);
    /* The front end has had the last profile. */
    void (*conclude)(void *state);
    /* Also after a failure to start. */
    void (*stop)(void *state);
};
