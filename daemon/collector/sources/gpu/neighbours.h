/*
 * Finds the devices that are shared with a process whose GPU work is not recorded, whether or not
 * that process is a target. An apparent gap on such a device may really be that process's work.
 * Main thread only.
 */
#pragma once

#include "daemon/collector/sources/gpu/clients.h"
#include "lib/gpu/holders.h"

/* A zeroed one is ready. */
struct gpu_neighbours {
    /* The worker's while a census is being taken, which is since `asked_at` unless that is 0. */
    struct gpu_census census;
    uint64_t asked_at;
    uint64_t next_census;

    /* From the last census, the processes that have a device. */
    struct gpu_census holders;
    /* Those of the holders that are not recorded. */
    uint64_t shared_devices;
};

/*
 * Takes a census on a worker when one is due, which is only while some client is attached. Returns
 * until when gaps can be judged.
 */
uint64_t gpu_neighbours_advance(struct gpu_neighbours *neighbours, struct workers *workers,
                                const struct gpu_clients *clients, uint64_t now);

static inline bool gpu_neighbours_share_with(const struct gpu_neighbours *neighbours,
                                             const struct gpu_client *client)
{
    return neighbours->shared_devices & (client->devices ? client->devices : GPU_ANY_DEVICE);
}
