/*
 * Inspects a GPU client through /proc, on a worker. A search attaches to the shim's buffer, finds
 * out why there is no buffer, or maps the process's own thread ids to ours. Main thread only.
 */
#pragma once

#include "daemon/collector/sources/gpu/client.h"

/* Starts whatever search is due. The client must not be freed while it `is_being_sought`. */
void gpu_finder_advance(struct workers *workers, struct gpu_client *client, uint64_t now);

/* It may be starting CUDA, or loading the shim, so it is looked at again soon. */
void gpu_finder_note_new_mappings(struct gpu_client *client, uint64_t now);

/* Whether a process has the driver's library, and has mapped anything since the last call. */
bool gpu_finder_is_newly_suspect(struct process *process);
