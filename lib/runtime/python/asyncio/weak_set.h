/*
 * Samples the tasks in a WeakSet. Before 3.14 asyncio keeps every task in one, and from then on
 * only those that are written in Python. An eager task joins it when it first suspends.
 */
#pragma once

#include "lib/runtime/python/asyncio/sampler.h"

/* `set` is the WeakSet's own set, which holds weak references. Returns false if it is unreadable.
 */
bool weak_set_sample(struct task_sampler *sampler, uint64_t set);
