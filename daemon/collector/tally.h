/* Takes each process's counts from BPF, each second and at the end of a slice. Main thread only. */
#pragma once

#include "daemon/collector/cpus.h"
#include "daemon/collector/pipeline.h"

/* Has BPF count the tasks that are running, up to now. The first call only sets where they start.
 */
void tally_flush(struct sampler *sampler, const struct cpus *cpus);

/* Sends the counts through the pipeline, which finds out each process's service. */
void tally_advance(struct sampler *sampler, const struct cpus *cpus, struct pipeline *pipeline);
