/*
 * Adds up a GPU client's time by slice and launch site. The pipeline then sees each site once in a
 * slice, however often the site launches work. Main thread only.
 */
#pragma once

#include "daemon/collector/sources/gpu/client.h"

/* Adds the time from `begin` to `end` under an interval's launch and name. */
void gpu_amounts_add(const struct source_parts *parts, struct gpu_client *client,
                     enum sample_source source, const struct gpu_interval *interval, uint64_t begin,
                     uint64_t end);

/* Time whose stack, name and device are all gone. */
void gpu_amounts_add_lost(const struct source_parts *parts, const struct gpu_client *client,
                          uint64_t count, uint64_t value);

/* Queues what belongs to the slices that end by a time. Returns whether any is in the queue. */
bool gpu_amounts_make_due(struct gpu_client *client, uint64_t until);

/*
 * Submits from the queue until the pipeline holds `size_limit`. The rest keeps its slices open, and
 * loses its stacks if that goes on too long.
 */
void gpu_amounts_submit(const struct source_parts *parts, struct gpu_client *client,
                        size_t size_limit);

/* Submits all that belongs to the slices that end by a time at once, with no stacks or names. */
void gpu_amounts_submit_bare(const struct source_parts *parts, struct gpu_client *client,
                             uint64_t until);

/* Whether so many amounts are queued that no more should be created. */
bool gpu_amounts_are_backed_up(const struct gpu_client *client);

size_t gpu_amounts_bytes(const struct gpu_client *client);
