/*
 * Tells a shim how to walk its process's language runtimes. The shim finds CPython by itself, but
 * recognising the others takes an inspector. Main thread only.
 */
#pragma once

#include "daemon/collector/sources/gpu/client.h"

/* Has the process searched for runtimes, if it has mapped anything since the last search. */
void gpu_runtimes_seek(const struct source_parts *parts, struct gpu_client *client);

/* Call with the finished sample that gpu_runtimes_seek submitted. */
void gpu_runtimes_end_search(struct gpu_client *client, const struct sample *sample, uint64_t now);

/* Writes those that are new into an attached client's header. */
void gpu_runtimes_teach(struct gpu_client *client, uint64_t now);

/* Whether the shim's walkers are the same as ours. */
bool gpu_runtimes_are_shared(const struct gpu_client *client);
