/*
 * Reads the records of an attached GPU client, and matches each piece of work to its launch. Main
 * thread only.
 */
#pragma once

#include "daemon/collector/sources/gpu/idle.h"

/* Where a client's turn ends: at a time, or once the pipeline holds this much. */
struct gpu_allowance {
    uint64_t deadline;
    size_t pipeline_size;
};

/* `idle` is NULL unless gaps are wanted. Brings the client's status up to date too. */
void gpu_records_read(const struct source_parts *parts, struct gpu_idle *idle,
                      struct gpu_client *client, struct gpu_allowance allowance, uint64_t now);

/* Has the shim send again the definitions that it still uses, so that the rest can be forgotten. */
void gpu_records_renew(struct gpu_client *client, uint64_t now);

/* Counts the work that is waiting for its launch as unmatched. */
void gpu_records_give_up_early_work(const struct source_parts *parts, struct gpu_client *client,
                                    uint64_t now);

/* Counts, once, the launches whose work has not come and is not counted as lost in another way. */
void gpu_records_write_off(const struct source_parts *parts, struct gpu_client *client);
