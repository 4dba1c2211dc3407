/*
 * Explains why a GPU was idle. Each gap between pieces of work is attributed to what the thread
 * that launched the next work was doing, according to its on-CPU and off-CPU samples. Any part of
 * the gap that those samples do not cover is attributed to the launch itself. Main thread only.
 */
#pragma once

#include "daemon/collector/sources/gpu/neighbours.h"

struct gpu_idle {
    const struct source_parts *parts;
    /* By a hash of a device's UUID, the gaps that every process on that device shares. */
    struct map devices;
    struct gpu_neighbours neighbours;
};

void gpu_idle_add(struct gpu_idle *idle, struct gpu_client *client,
                  const struct gpu_interval *interval);

/* Some of a client's work has been lost, so its devices may have been busy until now. */
void gpu_idle_blind(const struct gpu_client *client, uint64_t now);

/*
 * Accounts for the gaps before a time, given that all earlier work and samples have been added.
 * `clients` has them by id.
 */
void gpu_idle_settle(struct gpu_idle *idle, const struct map *clients, uint64_t until);

/* Does so for all the work on a client's devices, though some that is earlier may yet come. */
void gpu_idle_settle_early(struct gpu_idle *idle, const struct map *clients,
                           const struct gpu_client *client);

/* No gap on a client's devices that is yet to be settled begins before this. */
uint64_t gpu_idle_oldest_gap(const struct gpu_client *client);

/* Forgets the devices that no client has used. */
void gpu_idle_sweep(struct gpu_idle *idle, const struct map *clients);
