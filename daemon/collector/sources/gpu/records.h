/* Reads an attached client's records, and joins its work to its launches. Main thread only. */
#pragma once

#include "daemon/collector/sources/gpu/idle.h"

/* `idle` is NULL unless gaps are wanted. Brings the client's status up to date too. */
void gpu_records_read(const struct source_parts *parts, struct gpu_idle *idle,
                      struct gpu_client *client, uint64_t now);

/* Counts, once, the launches whose work has not come and is not counted as lost in another way. */
void gpu_records_write_off(const struct source_parts *parts, struct gpu_client *client);
