/*
 * Follows the processes that use CUDA: those whose shims make themselves known, and those that
 * samples show to have the driver. Records come late, so slices are held open for them. Main thread
 * only.
 */
#pragma once

#include "daemon/collector/sources/gpu/clients.h"
#include "daemon/collector/sources/gpu/idle.h"

struct gpu {
    struct pipeline *pipeline;
    struct gpu_idle idle;
    bool wants_gaps;
    struct gpu_clients clients;

    VECTOR(struct shim_record) unheard;
    uint64_t next_reading;
    uint64_t next_sweep;
    /* Slices that end by this time have had all that they will get. */
    uint64_t complete_until;
};

/* If the GPU was not asked for, the others do nothing. */
void gpu_init(struct gpu *gpu, struct pipeline *pipeline, const struct request *request);

/* Lets go of every buffer, so that shims need not wait to find that we have gone. */
void gpu_stop(struct gpu *gpu);

/* Takes a record from BPF's ring. */
void gpu_accept(struct gpu *gpu, struct cursor bytes);

/* Call once the process table is up to date, and before the pipeline advances. */
void gpu_advance(struct gpu *gpu, uint64_t now);

/* When it next has something to do, or FOREVER. */
uint64_t gpu_deadline(const struct gpu *gpu);
