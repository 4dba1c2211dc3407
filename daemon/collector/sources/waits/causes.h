/*
 * Works out why a thread slept, from its stacks and the signs that BPF saw. It also tells BPF what
 * to watch in processes that have a runtime. Main thread only.
 */
#pragma once

#include "daemon/collector/pipeline/source.h"

/* The stacks must be finished. `stack` is what they have become in the profile. */
enum wait_cause causes_find(const struct source_parts *parts, const struct stacks *stacks,
                            const struct profile *profile, uint32_t stack);

/* Call for the finished stacks of any sample. It does nothing if BPF is known to be watching. */
void causes_teach_bpf(const struct source_parts *parts, const struct stacks *stacks);
