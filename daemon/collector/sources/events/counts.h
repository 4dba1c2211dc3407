/* Takes each process's counts from BPF, at the end of a slice or each second. Main thread only. */
#pragma once

#include "daemon/collector/kernel/cpus.h"
#include "daemon/collector/pipeline/pipeline.h"

/* Has BPF count the tasks that are running, up to now. The first call only sets where they start.
 */
void tally_flush(struct sampler *sampler, const struct cpus *cpus);

/*
 * Sends the counts through the pipeline, which finds out each process's service. A process that has
 * ended is soon forgotten, so they may wait for the end of a grown slice only while none has.
 */
void tally_advance(struct sampler *sampler, const struct cpus *cpus, struct pipeline *pipeline,
                   bool may_wait);
