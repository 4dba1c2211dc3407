/*
 * Adds up a client's time by slice and launch site, so that the pipeline sees each site once a
 * slice however often it launches. Main thread only.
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

/* Submits what belongs to the slices that end by a time. Until then those stay open. */
void gpu_amounts_submit(const struct source_parts *parts, struct gpu_client *client,
                        uint64_t until);
