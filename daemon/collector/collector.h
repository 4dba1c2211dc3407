/* Holds all the parts of the collector, and starts and stops them. Main thread only. */
#pragma once

#include "daemon/collector/kernel/sampler.h"
#include "daemon/collector/process/sideband.h"
#include "daemon/collector/sources/sources.h"

struct collector {
    struct request request;
    struct incidents incidents;
    struct sampler *sampler;
    struct cpus cpus;
    struct moves moves;
    struct kernel_code kernel_code;
    struct landmarks landmarks;

    struct workers *workers;
    struct spawner spawner;
    struct processes processes;
    struct files files;
    struct lookups lookups;
    struct sideband sideband;

    struct inspectors inspectors;
    struct rule_pool pool;
    struct unwinder unwinder;
    struct attachments attachments;
    struct functions functions;
    struct finisher finisher;

    struct slice_stream streams[SOURCE_LIMIT];
    struct slices slices;
    struct recorder recorder;
    struct pipeline pipeline;

    struct source_parts parts;
    struct sources sources;
    uint32_t rate;
    bool is_sampling;
};

/* Takes the front end's request and starts sampling. Logs any failure. */
int collector_start(struct collector *collector);

/* Removes everything that outlives a process's memory: BPF objects, perf events and children. */
void collector_stop(struct collector *collector);

void collector_set_rate(struct collector *collector, uint32_t rate);
void collector_end_sampling(struct collector *collector);

struct collector_status collector_describe(const struct collector *collector);
