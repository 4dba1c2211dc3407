/* The collector's parts, and the loop that drives them. All of it belongs to the main thread. */
#pragma once

#include "daemon/collector/kernel/sampler.h"
#include "daemon/collector/pipeline/pipeline.h"
#include "daemon/collector/process/debug_opener.h"
#include "daemon/collector/process/sideband.h"
#include "daemon/collector/sources/gpu/gpu.h"
#include "daemon/collector/sources/probes/probes.h"
#include "daemon/collector/sources/waits/blocked.h"

struct collector {
    struct request request;
    struct sampler *sampler;
    struct cpus cpus;
    struct sideband sideband;
    struct processes processes;
    struct files files;
    struct lookups lookups;
    struct python_codes python_codes;
    struct rule_pool pool;
    struct inspectors inspectors;
    struct unwinder unwinder;
    struct slices slices;
    struct pipeline pipeline;
    struct blocked blocked;
    struct gpu gpu;
    struct probes probes;
    struct debug_opener debug_opener;

    uint32_t rate;
    int signals;
    uint64_t next_housekeeping;
    /* As of the last: the samples so far, those that BPF could not finish, and whether few had
     * come. */
    uint64_t earlier_samples;
    uint64_t earlier_misses;
    bool was_quiet;
    uint32_t next_target;
    /* Not yet added to a profile. */
    uint64_t incidents[LOSS_COUNT];
    /* The end of the profile that the front end holds, or 0 if it is ready for another. */
    uint64_t lent_until;
};

/* Takes the front end's request and starts sampling. Logs any failure. */
int collector_start(struct collector *collector);

/* Returns 0 after the last profile, or an error if the front end has gone. */
int collector_run(struct collector *collector);

/* Removes everything that outlives a process's memory: BPF objects, perf events and children. */
void collector_stop(struct collector *collector);

void collector_set_rate(struct collector *collector, uint32_t rate);
