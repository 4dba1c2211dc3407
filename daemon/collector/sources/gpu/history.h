/*
 * Keeps the recent on-CPU and off-CPU stacks of a GPU client's launching threads, which explain the
 * device's idle time (idle.h). Main thread only.
 */
#pragma once

#include "daemon/collector/sources/gpu/client.h"

/* Takes the finished stacks of one of its threads. */
void gpu_history_add(struct gpu_client *client, struct stacks *stacks);

/* Call with each thread's key. The samples of other threads are kept only briefly. */
void gpu_history_note_thread(struct gpu_client *client, uint64_t key);

/* Lets go of the older half. */
void gpu_history_shrink(struct gpu_client *client);

/* Lets go of what no gap from a time on can need, and of what is past the limits. */
void gpu_history_trim(struct gpu_client *client, uint64_t needed_since, uint64_t now);

/*
 * Adds the part of a gap from `begin` to `end` to gpu_idle, under what the thread that launched
 * `next` was doing. Returns how much of it that accounts for.
 */
uint64_t gpu_history_explain(const struct source_parts *parts, const struct gpu_client *client,
                             const struct gpu_interval *next, uint64_t begin, uint64_t end);
