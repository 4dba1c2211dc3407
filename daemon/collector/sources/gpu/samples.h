/* Turns a shim's call paths into samples for the pipeline. Main thread only. */
#pragma once

#include "daemon/collector/sources/gpu/client.h"

/* The launch's stack, or one that says it was not seen. Add its leaves, and then submit it. */
struct sample gpu_samples_create(const struct source_parts *parts, const struct gpu_client *client,
                                 const struct gpu_amount *amount);

/* The same for time whose stack was lost for another reason. */
struct sample gpu_samples_create_lost(const struct source_parts *parts,
                                      const struct gpu_client *client, struct slice *slice,
                                      enum loss_reason reason);

/* Has a new path's files opened and its interpreter recognised, while the process lives. */
void gpu_samples_prepare(const struct source_parts *parts, struct gpu_client *client,
                         const struct shim_path *path);

/* When one of a process's files had last been mapped over, as of a time, or 0. */
uint64_t gpu_samples_era(const struct gpu_client *client, uint64_t time);
